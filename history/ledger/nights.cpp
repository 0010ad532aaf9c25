#include "history/ledger/nights.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

std::optional<Night> select_night(Store& store, const char* sql) {
    return guarded(store.path(), [&]() -> std::optional<Night> {
        SQLite::Statement& row = store.connection().query(sql);
        if (!row.executeStep()) return std::nullopt;
        Night night{row.getColumn(0).getInt64(), row.getColumn(1).getString(), time_in(row, 2),
                    time_in(row, 3), row.getColumn(4).getInt() != 0};
        row.reset();
        return night;
    });
}

/// Differs once results, scans, criteria or the roster have been added to.
std::string revision_of(Connection& connection) {
    return connection.database
        .execAndGet(
            "SELECT printf('%d %d %d %d %d', (SELECT max(id) FROM snapshots), (SELECT max(id) FROM scans), "
            "(SELECT max(version) FROM criteria), (SELECT max(version) FROM criteria WHERE pinned), "
            "(SELECT max(id) FROM roster))")
        .getString();
}

template <typename Enum>
Enum value_named(std::string_view name, int count) {
    int value = 0;
    while (value + 1 < count && to_string(static_cast<Enum>(value)) != name) ++value;
    return static_cast<Enum>(value);
}

std::string word_for(auto value) {
    return std::string(to_string(value));
}

void bind_number(SQLite::Statement& row, int index, std::optional<double> number) {
    if (number) return row.bind(index, *number);
    row.bind(index);
}

void add_findings(Connection& connection, std::int64_t night, const NodeVerdict& node) {
    std::vector<Action> actions(node.findings.size(), Action::none);
    for (const Problem& problem : node.problems) {
        for (const std::size_t finding : problem.findings) {
            if (finding < actions.size()) actions[finding] = problem.action;
        }
    }
    for (std::size_t i = 0; i < node.findings.size(); ++i) {
        const Finding& one = node.findings[i];
        SQLite::Statement& row = connection.query(
            "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", night,
            node.node, word_for(one.severity), word_for(one.symptom), word_for(one.against), one.benchmark,
            one.metric, one.device, one.device_id, one.peer, one.unit, word_for(one.outcome),
            word_for(one.fault), word_for(actions[i]), micros(one.time), one.confirmed ? 1 : 0, one.message);
        bind_number(row, 18, one.observed);
        bind_number(row, 19, one.expected);
        bind_number(row, 20, one.deviation);
        row.exec();
    }
}

void add_fleet_finding(Connection& connection, std::int64_t night, const FleetFinding& one) {
    SQLite::Statement& row =
        connection.query("INSERT INTO fleet_findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", night,
                         word_for(one.kind), word_for(one.severity), one.cohort, one.benchmark, one.metric,
                         one.part.empty() ? one.rack : one.part, compress_hostlist(one.nodes), one.message);
    bind_number(row, 10, one.deviation);
    row.exec();
}

}  // namespace

std::string store_id(Store& store) {
    return guarded(store.path(), [&] {
        return store.connection().database.execAndGet("SELECT id FROM identity").getString();
    });
}

std::map<std::string, std::string> known_nodes(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, cohort FROM tracks ORDER BY (SELECT max(time) FROM snapshots WHERE track = "
            "tracks.id), id");
        std::map<std::string, std::string> cohorts;
        while (rows.executeStep()) cohorts[rows.getColumn(0).getString()] = rows.getColumn(1).getString();
        return cohorts;
    });
}

std::optional<Night> last_night(Store& store) {
    return select_night(
        store, "SELECT id, signature, started, finished, is_retest FROM nights ORDER BY id DESC LIMIT 1");
}

std::optional<Night> last_finished_night(Store& store) {
    return select_night(store,
                        "SELECT id, signature, started, finished, is_retest FROM nights WHERE finished > 0 "
                        "ORDER BY id DESC LIMIT 1");
}

std::optional<Night> last_fleet_night(Store& store, Nights which) {
    return select_night(
        store, which == Nights::finished
                   ? "SELECT id, signature, started, finished, is_retest FROM nights WHERE finished > 0 "
                     "AND NOT is_retest ORDER BY id DESC LIMIT 1"
                   : "SELECT id, signature, started, finished, is_retest FROM nights WHERE NOT "
                     "is_retest ORDER BY id DESC LIMIT 1");
}

Night begin_night(Store& store, const std::string& signature, Time now, std::size_t nodes) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        constexpr std::int64_t a_few = 3;
        const auto asked = static_cast<std::int64_t>(nodes);
        const std::int64_t before = Connection::integer(connection.query(
            "SELECT node_count FROM nights WHERE finished > 0 AND NOT is_retest ORDER BY id DESC LIMIT 1"));
        const bool is_retest = asked > 0 && 2 * asked <= before && asked <= std::max(a_few, before / 10);
        connection
            .query(
                "INSERT INTO nights (signature, started, finished, node_count, is_retest) VALUES (?, ?, 0, "
                "?, ?)",
                signature, micros(now), asked, is_retest ? 1 : 0)
            .exec();
        return Night{connection.database.getLastInsertRowid(), signature, now, unknown_time, is_retest};
    });
}

void mark_as_retest(Store& store, std::int64_t night) {
    guarded(store.path(),
            [&] { store.connection().query("UPDATE nights SET is_retest = 1 WHERE id = ?", night).exec(); });
}

void finish_night(Store& store, std::int64_t night, const Judgement& judgement, Time now) {
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        for (const NodeVerdict& node : judgement.nodes) {
            store.connection()
                .query("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?)", night, node.node,
                       std::string(to_string(node.verdict)),
                       node.findings.empty() ? std::string() : node.findings[0].message,
                       judgement.criteria_version)
                .exec();
            add_findings(store.connection(), night, node);
        }
        for (const FleetFinding& finding : judgement.findings)
            add_fleet_finding(store.connection(), night, finding);
        store.connection()
            .query("UPDATE nights SET finished = ?, revision = ? WHERE id = ?", micros(now),
                   revision_of(store.connection()), night)
            .exec();
        transaction.commit();
    });
}

std::optional<std::vector<FleetFinding>> faults_of_last_night(Store& store) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&]() -> std::optional<std::vector<FleetFinding>> {
        const std::int64_t night = Connection::integer(
            connection.query("SELECT max(id) FROM nights WHERE revision = ?", revision_of(connection)));
        if (night == 0) return std::nullopt;
        SQLite::Statement& rows = connection.query(
            "SELECT kind, severity, cohort, benchmark, part, message FROM fleet_findings WHERE night = ? AND "
            "severity != 'healthy'",
            night);
        std::vector<FleetFinding> findings;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            findings.push_back(
                {.kind = value_named<FleetFinding::Kind>(text(0), FleetFinding::kind_count),
                 .cohort = text(2),
                 .benchmark = text(3),
                 .message = text(5),
                 .part = text(4),
                 .severity = value_named<Verdict>(text(1), static_cast<int>(Verdict::defective) + 1)});
        }
        return findings;
    });
}

bool shared_a_night(Store& store, const std::string& a, const std::string& b) {
    return guarded(store.path(), [&] {
        return Connection::integer(store.connection().query("SELECT 1 FROM tasks AS one JOIN tasks AS other "
                                                            "USING (night, state) WHERE one.node = ? AND "
                                                            "other.node = ? AND state = ?",
                                                            a, b, static_cast<int>(Task::State::done))) != 0;
    });
}

std::map<Verdict, std::size_t> verdict_counts(Store& store, std::int64_t night) {
    return guarded(store.path(), [&] {
        std::map<Verdict, std::size_t> counts;
        for (const Verdict verdict :
             {Verdict::healthy, Verdict::inconclusive, Verdict::suspect, Verdict::defective}) {
            counts[verdict] = static_cast<std::size_t>(Connection::integer(
                store.connection().query("SELECT count(*) FROM verdicts WHERE night = ? AND verdict = ?",
                                         night, std::string(to_string(verdict)))));
        }
        return counts;
    });
}

std::vector<NightVerdict> verdicts_of_node(Store& store, const std::string& node, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT started, finished, verdict, reason FROM nights CROSS JOIN verdicts ON night = id AND "
            "node = ? "
            "WHERE finished <= ? ORDER BY id",
            node, micros(until));
        std::vector<NightVerdict> verdicts;
        while (rows.executeStep()) {
            verdicts.push_back(
                {time_in(rows, 0), time_in(rows, 1), Verdict::inconclusive, rows.getColumn(3).getString()});
            for (const Verdict verdict : {Verdict::healthy, Verdict::suspect, Verdict::defective}) {
                if (rows.getColumn(2).getString() == to_string(verdict)) verdicts.back().verdict = verdict;
            }
        }
        return verdicts;
    });
}

void save_task(Store& store, std::int64_t night, Task& task) {
    guarded(store.path(), [&] {
        store.connection()
            .query("INSERT OR REPLACE INTO tasks VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)", task.id, night,
                   task.node, static_cast<int>(task.purpose), join(task.benchmarks, ","),
                   join(task.measured, ","), static_cast<int>(task.state), task.detail)
            .exec();
        task.id = store.connection().database.getLastInsertRowid();
    });
}

std::vector<Task> tasks_of_night(Store& store, std::int64_t night) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT id, node, purpose, benchmarks, measured, state, detail FROM tasks WHERE night = ? ORDER "
            "BY id",
            night);
        std::vector<Task> tasks;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            tasks.push_back({rows.getColumn(0).getInt64(), text(1),
                             static_cast<Task::Purpose>(rows.getColumn(2).getInt()), split(text(3), ','),
                             split(text(4), ','), static_cast<Task::State>(rows.getColumn(5).getInt()),
                             text(6)});
        }
        return tasks;
    });
}

std::string task_name(const Night& night, std::int64_t task) {
    return fmt::format("{:x}-{}", micros(night.started) / 1000, task);
}

std::string last_done_task(Store& store, const std::string& node) {
    return guarded(store.path(), [&] {
        SQLite::Statement& row = store.connection().query(
            "SELECT started, tasks.id FROM tasks JOIN nights ON night = nights.id WHERE node = ? AND state = "
            "? ORDER BY tasks.id DESC LIMIT 1",
            node, static_cast<int>(Task::State::done));
        std::string name =
            row.executeStep() ? task_name({.started = time_in(row, 0)}, row.getColumn(1).getInt64()) : "";
        row.reset();
        return name;
    });
}

}  // namespace fleetvet::history
