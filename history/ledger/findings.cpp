#include "history/ledger/findings.hpp"

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

template <typename Enum>
Enum spelled(std::string_view name, Enum last) {
    int value = 0;
    while (value < static_cast<int>(last) && to_string(static_cast<Enum>(value)) != name) ++value;
    return static_cast<Enum>(value);
}

}  // namespace

std::vector<Finding> bad_findings_of(Store& store, const std::string& node, Time since, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT severity, symptom, against, benchmark, metric, device, peer, unit, outcome, time, "
            "deviation, "
            "observed, expected, confirmed, message, fault, device_id FROM nights CROSS JOIN findings ON "
            "night = "
            "id AND node = ? WHERE severity IN ('suspect', 'defective') AND time BETWEEN ? AND ? "
            "ORDER BY night, findings.rowid",
            node, micros(since), micros(until));
        std::vector<Finding> findings;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            const auto number = [&](int column) {
                return rows.isColumnNull(column) ? std::nullopt
                                                 : std::optional(rows.getColumn(column).getDouble());
            };
            findings.push_back({.severity = spelled(text(0), Verdict::defective),
                                .symptom = spelled(text(1), Symptom::rule),
                                .against = spelled(text(2), Against::model),
                                .benchmark = text(3),
                                .metric = text(4),
                                .device = text(5),
                                .peer = text(6),
                                .unit = text(7),
                                .outcome = spelled(text(8), Outcome::error),
                                .time = time_in(rows, 9),
                                .deviation = number(10),
                                .observed = number(11),
                                .expected = number(12),
                                .confirmed = rows.getColumn(13).getInt() != 0,
                                .message = text(14),
                                .fault = spelled(text(15), FaultKind::other),
                                .device_id = text(16)});
        }
        return findings;
    });
}

}  // namespace fleetvet::history
