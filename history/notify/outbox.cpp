#include "history/notify/outbox.hpp"

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

void add_to_outbox(Store& store, const OutboxEntry& entry) {
    guarded(store.path(), [&] {
        store.connection()
            .query("INSERT INTO outbox VALUES (NULL, ?, ?, ?, 0, '', 0, ?, ?)", entry.receiver,
                   micros(entry.time), entry.title, entry.body, entry.alerts)
            .exec();
    });
}

std::vector<OutboxEntry> list_outbox(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT id, receiver, time, title, attempts, error, set_aside FROM outbox ORDER BY id");
        std::vector<OutboxEntry> entries;
        while (rows.executeStep()) {
            entries.push_back({.id = rows.getColumn(0).getInt64(),
                               .receiver = rows.getColumn(1).getString(),
                               .time = time_in(rows, 2),
                               .title = rows.getColumn(3).getString(),
                               .attempts = rows.getColumn(4).getInt64(),
                               .error = rows.getColumn(5).getString(),
                               .is_set_aside = rows.getColumn(6).getInt() != 0});
        }
        return entries;
    });
}

// An id is given out again once the outbox has been emptied, so an entry is known by its time as well.

bool load_content(Store& store, OutboxEntry& entry) {
    return guarded(store.path(), [&] {
        SQLite::Statement& row = store.connection().query(
            "SELECT body, alerts FROM outbox WHERE id = ? AND time = ?", entry.id, micros(entry.time));
        if (!row.executeStep()) return false;
        entry.body = row.getColumn(0).getString();
        entry.alerts = row.getColumn(1).getString();
        row.reset();
        return true;
    });
}

void update_in_outbox(Store& store, const OutboxEntry& entry) {
    guarded(store.path(), [&] {
        store.connection()
            .query("UPDATE outbox SET attempts = ?, error = ?, set_aside = ? WHERE id = ? AND time = ?",
                   entry.attempts, entry.error, entry.is_set_aside ? 1 : 0, entry.id, micros(entry.time))
            .exec();
    });
}

void remove_from_outbox(Store& store, const OutboxEntry& entry) {
    guarded(store.path(), [&] {
        store.connection()
            .query("DELETE FROM outbox WHERE id = ? AND time = ?", entry.id, micros(entry.time))
            .exec();
    });
}

}  // namespace fleetvet::history
