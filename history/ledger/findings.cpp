#include "history/ledger/findings.hpp"

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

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

Verdict verdict_in(SQLite::Statement& row, int column) {
    return find_verdict(row.getColumn(column).getText()).value_or(Verdict::defective);
}

Symptom symptom_in(SQLite::Statement& row, int column) {
    return value_named<Symptom>(row.getColumn(column).getText(), static_cast<int>(Symptom::digest) + 1);
}

std::optional<double> number_in(SQLite::Statement& row, int column) {
    return row.isColumnNull(column) ? std::nullopt : std::optional(row.getColumn(column).getDouble());
}

/// From the columns that `add_findings` writes, without the night.
Finding finding_in(SQLite::Statement& row) {
    const auto text = [&](int column) { return row.getColumn(column).getString(); };
    return {.severity = verdict_in(row, 1),
            .symptom = symptom_in(row, 2),
            .against = value_named<Against>(text(3), static_cast<int>(Against::model) + 1),
            .benchmark = text(4),
            .metric = text(5),
            .device = text(6),
            .peer = text(8),
            .unit = text(9),
            .outcome = parse_outcome(text(10)),
            .time = time_in(row, 13),
            .deviation = number_in(row, 18),
            .observed = number_in(row, 16),
            .expected = number_in(row, 17),
            .confirmed = row.getColumn(14).getInt() != 0,
            .message = text(15),
            .fault = find_fault_kind(text(11)).value_or(FaultKind::none),
            .action = find_action(text(12)).value_or(Action::none),
            .device_id = text(7)};
}

/// None where an imported name has made the list unreadable.
std::vector<std::string> names_in(const std::string& hostlist) {
    try {
        return expand_hostlist(hostlist);
    } catch (const Error&) {
        return {};
    }
}

}  // namespace

void add_judgement(Store& store, std::int64_t night, const Judgement& judgement) {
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
}

std::vector<FleetFinding> fleet_findings_of(Store& store, std::int64_t night) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT kind, severity, cohort, benchmark, part, message, metric, nodes, deviation FROM "
            "fleet_findings "
            "WHERE night = ?",
            night);
        std::vector<FleetFinding> findings;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            findings.push_back({.kind = value_named<FleetFinding::Kind>(text(0), FleetFinding::kind_count),
                                .cohort = text(2),
                                .benchmark = text(3),
                                .metric = text(6),
                                .nodes = names_in(text(7)),
                                .deviation = number_in(rows, 8),
                                .message = text(5),
                                .part = text(4),
                                .severity = verdict_in(rows, 1)});
        }
        return findings;
    });
}

Judgement judgement_of_night(Store& store, std::int64_t night) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        std::map<std::string, NodeVerdict, NaturalLess> nodes;
        for (auto& rows = connection.query("SELECT node, verdict FROM verdicts WHERE night = ?", night);
             rows.executeStep();) {
            const std::string node = rows.getColumn(0).getString();
            nodes[node] = {.node = node, .verdict = verdict_in(rows, 1)};
        }
        for (auto& rows = connection.query(
                 "SELECT node, severity, symptom, against, benchmark, metric, device, device_id, peer, unit, "
                 "outcome, fault, action, time, confirmed, message, observed, expected, deviation FROM "
                 "findings "
                 "WHERE night = ? ORDER BY node, rowid",
                 night);
             rows.executeStep();)
            nodes[rows.getColumn(0).getString()].findings.push_back(finding_in(rows));
        Judgement judgement{.findings = fleet_findings_of(store, night)};
        for (auto& [name, node] : nodes) judgement.nodes.push_back(std::move(node));
        return judgement;
    });
}

std::map<Verdict, std::size_t> verdict_counts(Store& store, std::int64_t night) {
    return guarded(store.path(), [&] {
        std::map<Verdict, std::size_t> counts;
        for (const Verdict verdict : all_verdicts) {
            counts[verdict] = static_cast<std::size_t>(Connection::integer(
                store.connection().query("SELECT count(*) FROM verdicts WHERE night = ? AND verdict = ?",
                                         night, std::string(to_string(verdict)))));
        }
        return counts;
    });
}

std::vector<NightVerdict> verdicts_of_node(Store& store, const std::string& node, Time until) {
    return guarded(store.path(), [&] {
        std::map<std::int64_t, bool> are_all_advisory;  // by night
        for (SQLite::Statement& rows = store.connection().query(
                 "SELECT id, severity, symptom, benchmark FROM nights CROSS JOIN findings ON night = id AND "
                 "node = ?",
                 node);
             rows.executeStep();) {
            bool& are_all = are_all_advisory.try_emplace(rows.getColumn(0).getInt64(), true).first->second;
            are_all = are_all && is_advisory({.severity = verdict_in(rows, 1),
                                              .symptom = symptom_in(rows, 2),
                                              .benchmark = rows.getColumn(3).getString()});
        }
        SQLite::Statement& rows = store.connection().query(
            "SELECT started, finished, verdict, reason, id FROM nights CROSS JOIN verdicts ON night = id AND "
            "node = ? WHERE finished <= ? ORDER BY id",
            node, micros(until));
        std::vector<NightVerdict> verdicts;
        while (rows.executeStep()) {
            const Verdict verdict = find_verdict(rows.getColumn(2).getText()).value_or(Verdict::inconclusive);
            verdicts.push_back(
                {time_in(rows, 0), time_in(rows, 1), verdict, rows.getColumn(3).getString(),
                 verdict == Verdict::suspect && are_all_advisory[rows.getColumn(4).getInt64()]});
        }
        return verdicts;
    });
}

std::vector<std::int64_t> nights_before_acceptance(Store& store, const std::string& node,
                                                   std::int64_t acceptance) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "WITH own AS (SELECT id, acceptance FROM nights CROSS JOIN verdicts ON night = id AND node = ?1) "
            "SELECT max(id) FROM own WHERE acceptance != ?2 AND id >= (SELECT coalesce(max(id), 0) FROM own "
            "WHERE NOT acceptance) GROUP BY acceptance ORDER BY 1 DESC",
            node, acceptance);
        std::vector<std::int64_t> nights;
        while (rows.executeStep()) nights.push_back(rows.getColumn(0).getInt64());
        return nights;
    });
}

std::vector<Finding> bad_findings_of(Store& store, const std::string& node, Time since, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, severity, symptom, against, benchmark, metric, device, device_id, peer, unit, "
            "outcome, fault, action, time, confirmed, message, observed, expected, deviation FROM nights "
            "CROSS JOIN findings ON night = id AND node = ? WHERE severity IN ('suspect', 'defective') AND "
            "time BETWEEN ? AND ? ORDER BY night, findings.rowid",
            node, micros(since), micros(until));
        std::vector<Finding> findings;
        while (rows.executeStep()) findings.push_back(finding_in(rows));
        return findings;
    });
}

}  // namespace fleetvet::history
