#include "history/ledger/repairs.hpp"

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

Repair::State repair_state_named(const Connection& connection, std::string_view name) {
    for (int state = 0; state < Repair::state_count; ++state) {
        if (to_string(static_cast<Repair::State>(state)) == name) return static_cast<Repair::State>(state);
    }
    connection.fail_damaged("a repair has an unknown state");
}

}  // namespace

void save_repair(Store& store, Repair& step) {
    Connection& connection = store.connection();
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        connection.query("DELETE FROM repairs WHERE node = ? AND state = 'deferred'", step.node).exec();
        // A person may have ended its hold, or renamed its node, since it was read.
        connection
            .query(
                "INSERT INTO repairs VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1) ON CONFLICT "
                "(id) DO "
                "UPDATE SET (state, detail, targets, deadline) = (excluded.state, excluded.detail, "
                "excluded.targets, excluded.deadline)",
                step.id, step.node, std::string(to_string(step.action)), step.is_ticket ? 1 : 0,
                std::string(to_string(step.state)), step.cause, step.detail, to_json_text(step.targets),
                step.boot, micros(step.evidence), micros(step.began), micros(step.deadline))
            .exec();
        if (step.id == 0) step.id = connection.database.getLastInsertRowid();
        transaction.commit();
    });
}

std::vector<Repair> repairs(Store& store, Time since) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT id, node, action, is_ticket, state, cause, detail, targets, boot, evidence, began, "
            "deadline, is_of_hold FROM repairs WHERE is_of_hold OR state IN ('begun', 'rebooting') OR "
            "(began >= ? AND state != 'deferred') ORDER BY id",
            micros(since));
        std::vector<Repair> steps;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            steps.push_back({rows.getColumn(0).getInt64(), text(1),
                             find_action(text(2)).value_or(Action::none), rows.getColumn(3).getInt() != 0,
                             repair_state_named(store.connection(), text(4)), text(5), text(6),
                             parse_targets(text(7)), text(8), time_in(rows, 9), time_in(rows, 10),
                             time_in(rows, 11), rows.getColumn(12).getInt() != 0});
        }
        return steps;
    });
}

std::map<std::string, std::vector<RepairTarget>> reset_gpus(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, targets FROM repairs WHERE action = 'reset-gpu' AND NOT is_ticket AND state = "
            "'done' ORDER BY id");
        std::map<std::string, std::vector<RepairTarget>> by_node;
        while (rows.executeStep()) {
            for (RepairTarget& gpu : parse_targets(rows.getColumn(1).getString())) {
                if (gpu.xids_at_last == 0) continue;
                std::vector<RepairTarget>& gpus = by_node[rows.getColumn(0).getString()];
                std::erase_if(gpus, [&](const RepairTarget& one) { return one.address == gpu.address; });
                gpus.push_back(std::move(gpu));
            }
        }
        return by_node;
    });
}

}  // namespace fleetvet::history
