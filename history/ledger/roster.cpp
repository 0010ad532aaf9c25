#include "history/ledger/roster.hpp"

#include <fmt/core.h>

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

void change_roster(Store& store, const std::function<void(Connection&)>& change) {
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        change(store.connection());
        ++store.connection().result_changes;
        transaction.commit();
    });
}

void add_entry(Connection& connection, std::string_view kind, const Waiver& fields, Time now) {
    connection
        .query("INSERT INTO roster VALUES (NULL, ?, ?, ?, ?, NULL, ?, ?, ?, ?)", fields.node,
               std::string(kind), micros(now), micros(fields.until), fields.reason, fields.benchmark,
               fields.device, fields.down_to)
        .exec();
}

}  // namespace

Roster load_roster(Store& store, Time now, Time at) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, kind, since, until, reason, benchmark, device, down_to FROM roster "
            "WHERE since <= ?1 AND (ended IS NULL OR ended > ?1) AND (until > ?2 OR kind != 'waiver') ORDER "
            "BY id",
            micros(at), micros(at == Time::max() ? now : at));
        Roster roster;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            const std::string kind = text(1);
            const Time since = time_in(rows, 2);
            if (kind == "waiver") {
                roster.waivers.push_back(
                    {text(0), text(5), text(6), rows.getColumn(7).getDouble(), time_in(rows, 3), text(4)});
            } else if (kind == "cleared") {
                // One from a clock that was ahead would vouch for what had yet to happen.
                if (since - max_clock_skew <= now && text(6).empty()) roster.cleared[text(0)] = since;
            } else if (kind == "renaming") {
                roster.renamings.push_back({text(5), text(6), since});
            } else {
                roster.absent[text(0)] = {
                    kind == to_string(Service::retired) ? Service::retired : Service::maintenance, since,
                    text(4)};
            }
        }
        return roster;
    });
}

void add_waiver(Store& store, const Waiver& waiver, Time now) {
    change_roster(store, [&](Connection& connection) {
        connection
            .query(
                "UPDATE roster SET ended = ? WHERE (node, kind, benchmark, device) = (?, 'waiver', ?, ?) AND "
                "ended IS NULL",
                micros(now), waiver.node, waiver.benchmark, waiver.device)
            .exec();
        add_entry(connection, "waiver", waiver, now);
    });
}

std::size_t end_waivers(Store& store, const std::string& node, const std::string& benchmark, Time now) {
    int ended = 0;
    change_roster(store, [&](Connection& connection) {
        ended =
            connection
                .query(
                    "UPDATE roster SET ended = ?1 WHERE node = ?2 AND kind = 'waiver' AND ended IS NULL AND "
                    "until > ?1 AND ?3 IN ('', benchmark)",
                    micros(now), node, benchmark)
                .exec();
    });
    return static_cast<std::size_t>(ended);
}

void set_service(Store& store, const std::string& node, Service state, const std::string& reason, Time now) {
    change_roster(store, [&](Connection& connection) {
        connection
            .query(
                "UPDATE roster SET ended = ? WHERE node = ? AND kind IN ('maintenance', 'retired') AND ended "
                "IS "
                "NULL",
                micros(now), node)
            .exec();
        if (state != Service::active)
            add_entry(connection, to_string(state), {.node = node, .reason = reason}, now);
    });
}

void vouch_for(Store& store, const std::string& node, const std::vector<std::string>& parts, Time now) {
    change_roster(store, [&](Connection& connection) {
        add_entry(connection, "cleared", {.node = node}, now);
        for (const std::string& part : parts)
            add_entry(connection, "cleared", {.node = node, .device = part}, now);
    });
}

std::vector<Word> words_on_parts(Store& store, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, device, since FROM roster WHERE kind = 'cleared' AND device != '' AND since <= ? "
            "ORDER BY since",
            micros(until));
        std::vector<Word> words;
        while (rows.executeStep())
            words.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getString(), time_in(rows, 2)});
        return words;
    });
}

void rename_node(Store& store, const std::string& from, const std::string& to, Time now) {
    change_roster(store, [&](Connection& connection) {
        connection
            .query(
                "UPDATE OR REPLACE partners SET name = ?2 WHERE name = ?1 AND snapshot IN (SELECT "
                "snapshots.id "
                "FROM tracks JOIN snapshots ON track = tracks.id WHERE node = ?1)",
                from, to)
            .exec();

        // Where both names have a row for the same thing, the new name's is the later.
        for (const char* table :
             {"acceptance_nodes", "tracks", "tasks", "verdicts", "findings", "holds", "intents", "audit",
              "found_defects", "plan_nodes", "incidents", "watched", "scan_hosts", "last_scans",
              "node_suites", "roster", "repairs", "standing_faults", "telemetry"}) {
            SQLite::Statement move(connection.database,
                                   fmt::format("UPDATE OR IGNORE {} SET node = ? WHERE node = ?", table));
            move.bind(1, to);
            move.bind(2, from);
            move.exec();
            SQLite::Statement rest(connection.database, fmt::format("DELETE FROM {} WHERE node = ?", table));
            rest.bind(1, from);
            rest.exec();
        }
        add_entry(connection, "renaming", {.node = to, .benchmark = from, .device = to}, now);
    });
}

}  // namespace fleetvet::history
