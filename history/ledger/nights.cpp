#include "history/ledger/nights.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "history/ledger/findings.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

/// From a row of id, signature, started, finished and is_retest.
Night night_in(SQLite::Statement& row) {
    return {row.getColumn(0).getInt64(), row.getColumn(1).getString(), time_in(row, 2), time_in(row, 3),
            row.getColumn(4).getInt() != 0};
}

std::optional<Night> select_night(Store& store, const char* sql) {
    return guarded(store.path(), [&]() -> std::optional<Night> {
        SQLite::Statement& row = store.connection().query(sql);
        if (!row.executeStep()) return std::nullopt;
        Night night = night_in(row);
        row.reset();
        return night;
    });
}

std::vector<Night> select_nights(Store& store, const char* sql, std::int64_t value) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(sql, value);
        std::vector<Night> nights;
        while (rows.executeStep()) nights.push_back(night_in(rows));
        return nights;
    });
}

/// Differs once anything that a judgement reads has been added to.
std::string revision_of(Connection& connection) {
    return connection.database
        .execAndGet(
            "SELECT json_array((SELECT max(id) FROM snapshots), (SELECT max(id) FROM scans), "
            "(SELECT max(version) FROM criteria), (SELECT max(version) FROM criteria WHERE pinned), "
            "(SELECT max(id) FROM roster), (SELECT max(ended) FROM roster), (SELECT max(rowid) FROM "
            "telemetry), "
            "(SELECT json_array(count(*), max(last_seen)) FROM fabric_links), (SELECT count(*) FROM "
            "fabric_errors))")
        .getString();
}

}  // namespace

std::filesystem::path controller_lock_file(const Store& store) {
    return std::filesystem::canonical(store.path()).string() + ".lock";
}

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
    return select_night(store,
                        "SELECT id, signature, started, finished, is_retest FROM nights WHERE NOT acceptance "
                        "ORDER BY id DESC LIMIT 1");
}

std::optional<Night> last_finished_night(Store& store) {
    return select_night(store,
                        "SELECT id, signature, started, finished, is_retest FROM nights WHERE finished > 0 "
                        "AND NOT acceptance ORDER BY id DESC LIMIT 1");
}

std::vector<Night> nights_after(Store& store, std::int64_t id) {
    return select_nights(store,
                         "SELECT id, signature, started, finished, is_retest FROM nights "
                         "WHERE id > ? AND NOT acceptance ORDER BY id",
                         id);
}

std::optional<Night> last_fleet_night(Store& store, Nights which) {
    return select_night(
        store, which == Nights::finished
                   ? "SELECT id, signature, started, finished, is_retest FROM nights WHERE finished > 0 "
                     "AND NOT is_retest AND NOT acceptance ORDER BY id DESC LIMIT 1"
                   : "SELECT id, signature, started, finished, is_retest FROM nights WHERE NOT "
                     "is_retest AND NOT acceptance ORDER BY id DESC LIMIT 1");
}

Night begin_night(Store& store, const std::string& signature, Time now, std::size_t nodes) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        constexpr std::int64_t a_few = 3;
        const auto asked = static_cast<std::int64_t>(nodes);
        const std::int64_t before =
            Connection::integer(connection.query("SELECT node_count FROM nights WHERE finished > 0 AND NOT "
                                                 "is_retest AND NOT acceptance ORDER BY id DESC LIMIT 1"));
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
        add_judgement(store, night, judgement);
        store.connection()
            .query("UPDATE nights SET finished = ?, revision = ? WHERE id = ?", micros(now),
                   revision_of(store.connection()), night)
            .exec();
        transaction.commit();
    });
}

std::optional<Night> current_night(Store& store) {
    const std::optional<Night> last = last_night(store);
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        const bool is_current =
            last && Connection::integer(connection.query("SELECT 1 FROM nights WHERE id = ? AND revision = ?",
                                                         last->id, revision_of(connection))) != 0;
        return is_current ? last : std::nullopt;
    });
}

std::vector<Night> rounds_of(Store& store, std::int64_t acceptance) {
    return select_nights(
        store,
        "SELECT id, signature, started, finished, is_retest FROM nights WHERE acceptance = ? ORDER BY id",
        acceptance);
}

bool shared_a_night(Store& store, const std::string& a, const std::string& b) {
    return guarded(store.path(), [&] {
        return Connection::integer(store.connection().query("SELECT 1 FROM tasks AS one JOIN tasks AS other "
                                                            "USING (night, state) WHERE one.node = ? AND "
                                                            "other.node = ? AND state = ?",
                                                            a, b, static_cast<int>(Task::State::done))) != 0;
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
