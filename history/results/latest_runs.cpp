#include "history/results/latest_runs.hpp"

#include "history/sqlite/track_rows.hpp"

namespace fleetvet::history {
namespace {

/// The benchmarks that ran, each with whether it was only unsupported.
std::map<std::string, bool> benchmarks_in(const Layout& layout) {
    std::map<std::string, bool> benchmarks;
    for (const auto& series : layout) {
        if (series->outcome == Outcome::unsupported) benchmarks.try_emplace(series->benchmark, true);
        if (series->outcome == Outcome::ok || series->outcome == Outcome::failed)
            benchmarks[series->benchmark] = false;
    }
    return benchmarks;
}

}  // namespace

std::map<std::string, LatestRuns> latest_runs(Store& store, Time now) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        std::map<std::string, LatestRuns> nodes;
        std::map<std::int64_t, std::map<std::string, bool>> by_layout;
        Transaction reading(store, Transaction::Mode::read);
        for (const Track& track : tracks_in(connection, {})) {
            LatestRuns& runs = nodes[track.node];
            for (const SnapshotRow& row : current_rows(connection, track, now + max_clock_skew)) {
                const auto [layout, is_new] = by_layout.try_emplace(row.layout);
                if (is_new) layout->second = benchmarks_in(*connection.catalog.layout(row.layout));
                for (const auto& [benchmark, unsupported] : layout->second) {
                    LatestRun& run = runs[benchmark];
                    if (run.parts != nullptr &&
                        std::pair(run.time, !run.unsupported) >= std::pair(row.time, !unsupported))
                        continue;
                    run = {row.time, unsupported, &connection.catalog.dictionary(row.versions),
                           &connection.catalog.dictionary(track.parts)};
                }
            }
        }
        reading.commit();
        return nodes;
    });
}

bool was_measured(Store& store, const std::string& node, Time from, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& row = store.connection().query(
            "SELECT 1 FROM tracks CROSS JOIN snapshots ON snapshots.track = tracks.id "
            "WHERE tracks.node = ? AND time >= ? AND time < ? LIMIT 1",
            node, micros(from), micros(until));
        const bool found = row.executeStep();
        row.reset();
        return found;
    });
}

}  // namespace fleetvet::history
