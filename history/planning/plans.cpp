#include "history/planning/plans.hpp"

#include "core/base/text.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

void save_night_plan(Store& store, std::int64_t night, const NightPlan& plan) {
    Connection& connection = store.connection();
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        connection.database.exec("DELETE FROM plan_nodes; DELETE FROM plan");
        connection
            .query("INSERT INTO plan VALUES (?, ?, ?, ?, ?)", night, micros(plan.time),
                   plan.budget.value_or(Duration{}).count(), plan.cost.count(), plan.full_cost.count())
            .exec();
        for (const NodePlan& node : plan.nodes) {
            connection
                .query("INSERT INTO plan_nodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", node.node,
                       node.probability, join(node.benchmarks, ","), static_cast<int>(node.whole),
                       node.cost.count(), static_cast<int>(node.why), node.reason, micros(node.last_measured),
                       micros(node.next_due))
                .exec();
        }
        transaction.commit();
    });
}

std::optional<NightPlan> saved_night_plan(Store& store, std::int64_t night) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&]() -> std::optional<NightPlan> {
        SQLite::Statement& head =
            connection.query("SELECT time, budget, cost, full_cost FROM plan WHERE night = ?", night);
        if (!head.executeStep()) return std::nullopt;
        NightPlan plan;
        plan.time = time_in(head, 0);
        plan.budget = Duration{head.getColumn(1).getInt64()};
        plan.cost = Duration{head.getColumn(2).getInt64()};
        plan.full_cost = Duration{head.getColumn(3).getInt64()};
        head.reset();
        SQLite::Statement& rows = connection.query(
            "SELECT node, probability, benchmarks, whole, cost, why, reason, last_measured, next_due FROM "
            "plan_nodes ORDER BY rowid");
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            plan.nodes.push_back({text(0), rows.getColumn(1).getDouble(), split(text(2), ','),
                                  rows.getColumn(3).getInt() != 0, Duration{rows.getColumn(4).getInt64()},
                                  static_cast<Why>(rows.getColumn(5).getInt()), text(6), time_in(rows, 7),
                                  time_in(rows, 8)});
        }
        return plan;
    });
}

void save_comparison(Store& store, const PolicyComparison& comparison) {
    guarded(store.path(), [&] {
        store.connection()
            .query("INSERT OR REPLACE INTO simulation VALUES (1, ?)", comparison_to_json(comparison))
            .exec();
    });
}

std::optional<PolicyComparison> latest_comparison(Store& store) {
    return guarded(store.path(), [&]() -> std::optional<PolicyComparison> {
        SQLite::Statement& row = store.connection().query("SELECT json FROM simulation");
        if (!row.executeStep()) return std::nullopt;
        const std::string json = row.getColumn(0).getString();
        row.reset();
        return parse_comparison(json);
    });
}

}  // namespace fleetvet::history
