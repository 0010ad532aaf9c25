#include "history/ledger/holds.hpp"

#include "core/base/text.hpp"
#include "history/ledger/incidents.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

using Kind = QuarantineAction::Kind;

/// A cause is stored as the letter of its kind and then its benchmark, one to a line.
constexpr std::string_view cause_letters = "fsl";

std::string causes_text(const std::vector<HoldCause>& causes) {
    std::string text;
    for (const HoldCause& cause : causes)
        text += cause_letters[static_cast<std::size_t>(cause.kind)] + cause.benchmark + '\n';
    return text;
}

std::vector<HoldCause> causes_in(const std::string& text) {
    std::vector<HoldCause> causes;
    for (const std::string& line : split(text, '\n')) {
        const std::size_t kind = line.empty() ? std::string_view::npos : cause_letters.find(line[0]);
        if (kind != std::string_view::npos)
            causes.push_back({static_cast<HoldCause::Kind>(kind), line.substr(1)});
    }
    return causes;
}

Kind kind_named(const Connection& connection, std::string_view name) {
    for (int kind = 0; kind < QuarantineAction::kind_count; ++kind) {
        if (to_string(static_cast<Kind>(kind)) == name) return static_cast<Kind>(kind);
    }
    connection.fail_damaged("the audit log has an unknown action");
}

/// From rows of node, action, reason, evidence, engine, time and causes.
std::vector<QuarantineAction> actions_in(const Connection& connection, SQLite::Statement& rows) {
    std::vector<QuarantineAction> actions;
    while (rows.executeStep()) {
        const auto text = [&](int column) { return rows.getColumn(column).getString(); };
        actions.push_back({text(0), kind_named(connection, text(1)), text(2), text(3), text(4),
                           time_in(rows, 5), causes_in(text(6))});
    }
    return actions;
}

std::vector<QuarantineAction> select_actions(Store& store, const std::string& condition, std::int64_t value) {
    return guarded(store.path(), [&] {
        SQLite::Statement rows(
            store.connection().database,
            "SELECT node, action, reason, evidence, engine, time, '' FROM audit WHERE " + condition);
        rows.bind(1, value);
        return actions_in(store.connection(), rows);
    });
}

}  // namespace

std::map<std::string, Hold> current_holds(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows =
            store.connection().query("SELECT node, engine, since, reason, causes FROM holds");
        std::map<std::string, Hold> holds;
        while (rows.executeStep()) {
            const std::string node = rows.getColumn(0).getString();
            holds[node] = {node, rows.getColumn(1).getString(), time_in(rows, 2),
                           rows.getColumn(3).getString(), causes_in(rows.getColumn(4).getString())};
        }
        return holds;
    });
}

void record_action(Store& store, const QuarantineAction& action) {
    Connection& connection = store.connection();
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        connection
            .query("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)", micros(action.time), action.node,
                   std::string(to_string(action.kind)), action.engine, action.reason, action.evidence)
            .exec();
        if (action.kind == Kind::hold || action.kind == Kind::adopt) {
            connection
                .query("INSERT OR REPLACE INTO holds VALUES (?, ?, ?, ?, ?)", action.node, action.engine,
                       micros(action.time), action.reason, causes_text(action.causes))
                .exec();
        } else if (action.kind == Kind::release || action.kind == Kind::forget) {
            connection.query("DELETE FROM holds WHERE node = ?", action.node).exec();
            connection.query("UPDATE repairs SET is_of_hold = 0 WHERE node = ?", action.node).exec();
            if (action.kind == Kind::release) close_defect(store, action.node, action.time);
        }
        transaction.commit();
    });
}

void redate_future_holds(Store& store, Time now) {
    guarded(store.path(), [&] {
        store.connection()
            .query("UPDATE holds SET since = ? WHERE since > ?", micros(now), micros(now + max_clock_skew))
            .exec();
    });
}

void add_intent(Store& store, const QuarantineAction& action) {
    guarded(store.path(), [&] {
        store.connection()
            .query("INSERT OR REPLACE INTO intents VALUES (?, ?, ?, ?, ?, ?, ?)", action.node,
                   std::string(to_string(action.kind)), action.reason, action.evidence, action.engine,
                   micros(action.time), causes_text(action.causes))
            .exec();
    });
}

void settle_intent(Store& store, const QuarantineAction& outcome) {
    guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        store.connection().query("DELETE FROM intents WHERE node = ?", outcome.node).exec();
        record_action(store, outcome);
        transaction.commit();
    });
}

std::vector<QuarantineAction> open_intents(Store& store) {
    return guarded(store.path(), [&] {
        return actions_in(store.connection(),
                          store.connection().query(
                              "SELECT node, action, reason, evidence, engine, time, causes FROM intents"));
    });
}

std::vector<QuarantineAction> audit_log(Store& store, Time since) {
    return select_actions(store, "time >= ? ORDER BY id", micros(since));
}

std::int64_t last_action_id(Store& store) {
    return guarded(store.path(), [&] {
        return Connection::integer(store.connection().query("SELECT max(id) FROM audit"));
    });
}

std::vector<QuarantineAction> audit_log_after(Store& store, std::int64_t id) {
    return select_actions(store, "id > ? ORDER BY id", id);
}

/// To leave a node as it is, which a night may do each time, is no action here.
std::vector<QuarantineAction> last_actions(Store& store, std::int64_t id) {
    return select_actions(
        store, "id IN (SELECT max(id) FROM audit WHERE id <= ? AND action != 'leave' GROUP BY node)", id);
}

}  // namespace fleetvet::history
