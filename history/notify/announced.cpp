#include "history/notify/announced.hpp"

#include "core/base/text.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

NewsMarks news_marks(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& row =
            store.connection().query("SELECT action, night, failed_night FROM news_marks");
        if (!row.executeStep()) store.connection().fail_damaged("it does not say what has been announced");
        const NewsMarks marks{row.getColumn(0).getInt64(), row.getColumn(1).getInt64(),
                              row.getColumn(2).getInt64()};
        row.reset();
        return marks;
    });
}

std::vector<StandingFault> standing_faults(Store& store) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT kind, node, subject, first_name, severity, signs, message, action, since, sent "
            "FROM standing_faults ORDER BY since, rowid");
        std::vector<StandingFault> faults;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            const std::vector<std::string> signs = split(text(5), '\n');
            faults.push_back(
                {text(0), text(1), text(2), text(3), static_cast<Verdict>(rows.getColumn(4).getInt()),
                 std::set(signs.begin(), signs.end()), text(6), find_action(text(7)).value_or(Action::none),
                 time_in(rows, 8), rows.getColumn(9).getInt() != 0});
        }
        return faults;
    });
}

void save_announced(Store& store, const NewsMarks& marks, const std::vector<StandingFault>& faults) {
    Connection& connection = store.connection();
    guarded(store.path(), [&] {
        connection
            .query("UPDATE news_marks SET action = ?, night = ?, failed_night = ?", marks.action, marks.night,
                   marks.failed_night)
            .exec();
        connection.query("DELETE FROM standing_faults").exec();
        for (const StandingFault& one : faults) {
            connection
                .query("INSERT INTO standing_faults VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", one.kind,
                       one.node, one.subject, one.first_name, static_cast<int>(one.severity),
                       join({one.signs.begin(), one.signs.end()}, "\n"), one.message,
                       std::string(to_string(one.action)), micros(one.since), one.is_sent ? 1 : 0)
                .exec();
        }
    });
}

bool has_written(Store& store) {
    return store.connection().database.getTotalChanges() > 0;
}

}  // namespace fleetvet::history
