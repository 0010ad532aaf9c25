#include "history/ledger/acceptances.hpp"

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

std::optional<AcceptanceRow> last_acceptance(Store& store, const std::string& signature) {
    return guarded(store.path(), [&]() -> std::optional<AcceptanceRow> {
        SQLite::Statement& row = store.connection().query(
            "SELECT id, spec, started, last_active, finished, elapsed, snapshot_before, snapshot_read FROM "
            "acceptances WHERE signature = ? ORDER BY id DESC LIMIT 1",
            signature);
        if (!row.executeStep()) return std::nullopt;
        const auto integer = [&](int column) { return row.getColumn(column).getInt64(); };
        AcceptanceRow found{integer(0),           signature,       row.getColumn(1).getString(),
                            time_in(row, 2),      time_in(row, 3), time_in(row, 4),
                            Duration{integer(5)}, integer(6),      integer(7)};
        row.reset();
        return found;
    });
}

void save_acceptance(Store& store, AcceptanceRow& acceptance) {
    guarded(store.path(), [&] {
        store.connection()
            .query("INSERT OR REPLACE INTO acceptances VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)",
                   acceptance.id, acceptance.signature, acceptance.spec, micros(acceptance.started),
                   micros(acceptance.last_active), micros(acceptance.finished), acceptance.elapsed.count(),
                   acceptance.snapshot_before, acceptance.snapshot_read)
            .exec();
        acceptance.id = store.connection().database.getLastInsertRowid();
    });
}

void add_accepted_nodes(Store& store, std::int64_t acceptance, const std::vector<std::string>& nodes) {
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        for (const std::string& node : nodes) {
            store.connection()
                .query(
                    "INSERT OR IGNORE INTO acceptance_nodes VALUES (?1, ?2, NOT EXISTS (SELECT 1 FROM tracks "
                    "WHERE node = ?1), 0, 0, '', 0)",
                    node, acceptance)
                .exec();
        }
        transaction.commit();
    });
}

Night begin_round(Store& store, std::int64_t acceptance, Time now, std::size_t nodes) {
    return guarded(store.path(), [&] {
        store.connection()
            .query(
                "INSERT INTO nights (signature, started, finished, node_count, acceptance) VALUES ('', ?, 0, "
                "?, ?)",
                micros(now), static_cast<std::int64_t>(nodes), acceptance)
            .exec();
        return Night{.id = store.connection().database.getLastInsertRowid(), .started = now};
    });
}

void add_exposure(Store& store, std::int64_t acceptance, const std::string& node, Exposure more) {
    guarded(store.path(), [&] {
        store.connection()
            .query(
                "UPDATE acceptance_nodes SET load = load + ?, scans = scans + ? WHERE node = ? AND "
                "acceptance = ?",
                more.load.count(), static_cast<std::int64_t>(more.scans), node, acceptance)
            .exec();
    });
}

void note_boot(Store& store, std::int64_t acceptance, const std::string& node, const std::string& boot) {
    guarded(store.path(), [&] {
        store.connection()
            .query(
                "UPDATE acceptance_nodes SET reboots = reboots + (boot != ''), boot = ?1 "
                "WHERE node = ?2 AND acceptance = ?3 AND boot != ?1",
                boot, node, acceptance)
            .exec();
    });
}

std::map<std::string, Exposure> exposures(Store& store, std::int64_t acceptance) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, load, scans, reboots FROM acceptance_nodes WHERE acceptance = ?", acceptance);
        std::map<std::string, Exposure> by_node;
        while (rows.executeStep()) {
            by_node[rows.getColumn(0).getString()] = {Duration{rows.getColumn(1).getInt64()},
                                                      rows.getColumn(2).getUInt(),
                                                      rows.getColumn(3).getUInt()};
        }
        return by_node;
    });
}

std::map<std::string, std::vector<EarlierFailure>> earlier_failures(Store& store, std::int64_t acceptance) {
    return guarded(store.path(), [&] {
        // SQLite takes the bare columns from the row that has the minimum.
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, acceptance, device_id, message, min(night) FROM nights CROSS JOIN findings "
            "ON night = nights.id WHERE acceptance > 0 AND acceptance < ? AND outcome = 'failed' "
            "AND severity = 'defective' GROUP BY node, device_id",
            acceptance);
        std::map<std::string, std::vector<EarlierFailure>> by_node;
        while (rows.executeStep()) {
            by_node[rows.getColumn(0).getString()].push_back(
                {rows.getColumn(1).getInt64(), rows.getColumn(2).getString(), rows.getColumn(3).getString()});
        }
        return by_node;
    });
}

std::vector<BurnIn> burn_ins_of(Store& store, const std::string& node) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT max(finished), count(*), sum(verdict = 'defective') FROM nights CROSS JOIN verdicts "
            "ON night = id AND node = ? WHERE acceptance GROUP BY acceptance ORDER BY acceptance",
            node);
        std::vector<BurnIn> burn_ins;
        while (rows.executeStep())
            burn_ins.push_back({time_in(rows, 0), rows.getColumn(1).getUInt(), rows.getColumn(2).getUInt()});
        return burn_ins;
    });
}

std::set<std::string> nodes_not_joined(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node FROM acceptance_nodes AS delivered WHERE is_new "
            "AND EXISTS (SELECT 1 FROM nights WHERE NOT acceptance) "
            "AND NOT EXISTS (SELECT 1 FROM tasks CROSS JOIN nights ON night = nights.id "
            "WHERE tasks.node = delivered.node AND NOT nights.acceptance)");
        std::set<std::string> nodes;
        while (rows.executeStep()) nodes.insert(rows.getColumn(0).getString());
        return nodes;
    });
}

}  // namespace fleetvet::history
