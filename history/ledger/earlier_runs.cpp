#include "history/ledger/earlier_runs.hpp"

#include <algorithm>

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

Verdict verdict_named(Connection& connection, std::string_view name) {
    if (const auto verdict = find_verdict(name)) return *verdict;
    connection.fail_damaged("a night has a verdict that is none of ours");
}

/// Newest first, down to the first that is over `span` older than the newest.
std::vector<Time> latest_times(Connection& connection, Time until, Duration span) {
    SQLite::Statement& rows = connection.query(
        "SELECT DISTINCT time FROM snapshots WHERE time > 0 AND time <= ? ORDER BY time DESC", micros(until));
    std::vector<Time> times;
    while ((times.empty() || times.front() - times.back() <= span) && rows.executeStep())
        times.push_back(time_in(rows, 0));
    rows.reset();
    return times;
}

}  // namespace

std::vector<RunVerdicts> nights_before(Store& store, Time time, std::size_t count) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        std::vector<RunVerdicts> runs;
        SQLite::Statement& nights = connection.query(
            "SELECT id, finished FROM nights WHERE finished > 0 AND finished < ? AND NOT acceptance ORDER BY "
            "id DESC LIMIT ?",
            micros(time), static_cast<std::int64_t>(count));
        while (nights.executeStep()) runs.push_back({nights.getColumn(0).getInt64(), time_in(nights, 1)});
        std::ranges::reverse(runs);
        for (RunVerdicts& run : runs) {
            SQLite::Statement& rows =
                connection.query("SELECT node, verdict, reason FROM verdicts WHERE night = ?", run.night);
            while (rows.executeStep()) {
                run.nodes[rows.getColumn(0).getString()] = {
                    verdict_named(connection, rows.getColumn(1).getText()), rows.getColumn(2).getString()};
            }
        }
        return runs;
    });
}

std::optional<Time> end_of_previous_run(Store& store, Time until) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&]() -> std::optional<Time> {
        const std::vector<Time> times = latest_times(connection, until, std::chrono::hours{20});
        Duration longest{};
        for (std::size_t i = 1; i < times.size(); ++i) longest = std::max(longest, times[i - 1] - times[i]);
        const auto pause = std::ranges::adjacent_find(
            times, [&](Time later, Time earlier) { return later - earlier >= longest / 2; });
        if (pause == times.end()) return std::nullopt;
        const Time end = pause[1];
        const bool repeats =
            Connection::integer(connection.query("SELECT 1 FROM snapshots WHERE time <= ?2 GROUP BY track "
                                                 "HAVING min(time) <= ?1 AND max(time) > ?1 LIMIT 1",
                                                 micros(end), micros(until))) == 1;
        return repeats ? std::optional(end) : std::nullopt;
    });
}

}  // namespace fleetvet::history
