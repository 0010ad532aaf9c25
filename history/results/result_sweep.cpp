#include "history/results/result_sweep.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

#include "history/results/snapshot_row.hpp"

namespace fleetvet::history {

void sweep_snapshots(Store& store, Time from, Time until, const std::function<void(const Snapshot&)>& visit) {
    Connection& connection = store.connection();
    guarded(connection.path, [&] {
        Transaction reading(store, Transaction::Mode::read);
        const std::vector<Track> tracks = tracks_in(connection, {});
        std::deque<std::tuple<Time, std::int64_t, const Track*>> found;
        for (const Track& track : tracks) {
            SQLite::Statement& rows = connection.query(
                "SELECT time, id FROM snapshots WHERE track = ?1 AND time <= ?3 AND time >= "
                "max(1, coalesce((SELECT max(time) FROM snapshots WHERE track = ?1 AND time <= ?2), 0))",
                track.id, micros(from), micros(until));
            while (rows.executeStep())
                found.emplace_back(time_in(rows, 0), rows.getColumn(1).getInt64(), &track);
        }
        std::ranges::sort(found);
        for (const auto& [time, id, track] : found) visit(read_snapshot(connection, *track, id, Steps::skip));
        reading.commit();
    });
}

std::int64_t last_sequence(Store& store) {
    return guarded(store.path(), [&] {
        return Connection::integer(store.connection().query("SELECT max(id) FROM snapshots"));
    });
}

void sweep_stored_after(Store& store, std::int64_t sequence, const std::set<std::string>& nodes,
                        const std::function<void(const Snapshot&)>& visit) {
    Connection& connection = store.connection();
    guarded(connection.path, [&] {
        Transaction reading(store, Transaction::Mode::read);
        std::map<std::int64_t, Track> tracks;
        for (Track& track : tracks_in(connection, {.nodes = nodes})) tracks[track.id] = std::move(track);
        SQLite::Statement& rows =
            connection.query("SELECT id, track, layout FROM snapshots WHERE id > ? ORDER BY id", sequence);
        while (rows.executeStep()) {
            const auto track = tracks.find(rows.getColumn(1).getInt64());
            if (track == tracks.end()) continue;
            const bool has_trouble =
                tells_of_trouble(*connection.catalog.layout(rows.getColumn(2).getInt64()));
            visit(read_snapshot(connection, track->second, rows.getColumn(0).getInt64(),
                                has_trouble ? Steps::load : Steps::skip));
        }
        reading.commit();
    });
}

std::size_t count_medians(Store& store, Time from, Time until) {
    return guarded(store.path(), [&] {
        return static_cast<std::size_t>(Connection::integer(store.connection().query(
            "SELECT sum(length(series) / 4 * (SELECT count(*) FROM snapshots WHERE track = tracks.id AND "
            "time > ? AND time <= ?)) FROM tracks JOIN layouts ON tracks.layout = layouts.id",
            micros(from), micros(until))));
    });
}

}  // namespace fleetvet::history
