#include "history/sqlite/track_rows.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/network/scan.hpp"

namespace fleetvet::history {
namespace {

std::vector<Track> read_tracks(SQLite::Statement& rows) {
    std::vector<Track> tracks;
    while (rows.executeStep()) {
        tracks.push_back({rows.getColumn(0).getInt64(), rows.getColumn(1).getString(),
                          rows.getColumn(2).getString(), rows.getColumn(3).getInt64(),
                          rows.getColumn(4).getInt64(), rows.getColumn(5).getInt() != 0});
    }
    return tracks;
}

SnapshotRow row_in(SQLite::Statement& found) {
    return {found.getColumn(0).getInt64(), time_in(found, 1), found.getColumn(2).getInt64(),
            found.getColumn(3).getInt64()};
}

SQLite::Statement& rows_from_newest(Connection& connection, const Track& track, Time since, Time until) {
    return connection.query(
        "SELECT id, time, versions, layout FROM snapshots WHERE track = ? AND time BETWEEN ? AND ? "
        "ORDER BY time DESC, id DESC",
        track.id, micros(since), micros(until));
}

std::pair<Time, std::int64_t> place_of(const SnapshotRow& row) {
    return {row.time, row.id};
}

/// Shows `visit` the rows from the place of `from` to before that of `end`, until it returns false.
void walk_on(Connection& connection, const Track& track, const SnapshotRow& from, const SnapshotRow& end,
             auto visit) {
    SQLite::Statement& found = connection.query(
        "SELECT id, time, versions, layout FROM snapshots WHERE track = ? AND (time, id) >= (?, ?) ORDER BY "
        "time, id",
        track.id, micros(from.time), from.id);
    while (found.executeStep()) {
        const SnapshotRow row = row_in(found);
        if (place_of(row) >= place_of(end) || !visit(row)) break;
    }
    found.reset();
}

/// A place at `share` of the way. Results that share a time, as those do that have none, lie in the order of
/// their ids.
SnapshotRow between(const SnapshotRow& start, const SnapshotRow& end, double share) {
    const auto at_share = [&](std::int64_t from, std::int64_t to) {
        return from + std::llround(static_cast<double>(to - from) * share);
    };
    return {start.time == end.time ? at_share(start.id, end.id) : 0,
            Time{Duration{at_share(micros(start.time), micros(end.time))}}};
}

/// Adds a row from each tenth of the way. A line that it lacks is looked for if it was `lacked` before, and
/// so is rare.
void add_rows_between(Connection& connection, const Track& track, const SnapshotRow& start,
                      const SnapshotRow& end, std::set<std::uint32_t> lacked,
                      std::vector<SnapshotRow>& rows) {
    SnapshotRow after{start.id + 1, start.time};
    for (std::size_t i = 0; i < between_of_past; ++i) {
        const SnapshotRow aim = between(start, end, (static_cast<double>(i) + 0.5) / between_of_past);
        LineCover cover(connection, track, 1);
        bool is_first = true;
        walk_on(connection, track, std::ranges::max(aim, after, {}, place_of), end,
                [&](const SnapshotRow& row) {
                    if (cover.takes(row)) rows.push_back(row);
                    if (std::exchange(is_first, false)) {
                        after = {row.id + 1, row.time};
                        std::erase_if(cover.shortfalls(),
                                      [&](const auto& line) { return lacked.insert(line.first).second; });
                    }
                    return !cover.is_done();
                });
    }
}

using TrackRowsById = std::map<std::int64_t, std::pair<std::int64_t, SnapshotRow>>;

void add_track_rows(SQLite::Statement& found, TrackRowsById& by_id) {
    while (found.executeStep())
        by_id.try_emplace(found.getColumn(0).getInt64(), found.getColumn(4).getInt64(), row_in(found));
}

/// Only the same two nodes can make up for a failure, however many rounds with others lie between.
void add_failed_pairs(Connection& connection, Time until, TrackRowsById& by_id) {
    constexpr std::size_t max_failures = 64;  // of one track
    const auto has_failed = [](const auto& series) {
        return series->outcome == Outcome::failed && !series->peer.empty();
    };
    if (Connection::integer(
            connection.query("SELECT 1 FROM series WHERE outcome = 'failed' AND peer != ''")) == 0)
        return;
    for (const Track& track : tracks_in(connection, {})) {
        if (std::ranges::none_of(*connection.catalog.layout(track.layout), has_failed)) continue;
        std::set<std::pair<std::string, std::string>> pairs;
        for (const SnapshotRow& row : last_rows(connection, track, Time::min(), until, max_failures)) {
            for (const auto& series : *connection.catalog.layout(row.layout)) {
                if (has_failed(series)) pairs.emplace(series->peer, series->benchmark);
            }
        }
        for (const auto& [peer, benchmark] : pairs) {
            add_track_rows(
                connection.query(
                    "SELECT snapshots.id, snapshots.time, versions, snapshots.layout, track FROM partners AS "
                    "own "
                    "CROSS JOIN partners AS other USING (benchmark, time, snapshot) CROSS JOIN snapshots ON "
                    "snapshots.id = own.snapshot CROSS JOIN tracks ON tracks.id = track WHERE own.name = ?1 "
                    "AND "
                    "other.name = ?2 AND own.benchmark = ?3 AND own.time <= ?4 AND node IN (?1, ?2) "
                    "ORDER BY own.time DESC LIMIT 2",
                    track.node, peer, benchmark, micros(until)),
                by_id);
        }
    }
}

}  // namespace

std::vector<Track> tracks_of(Connection& connection, const std::string& node) {
    return read_tracks(connection.query(
        "SELECT id, node, cohort, layout, parts, misdated FROM tracks WHERE node = ?", node));
}

std::vector<Track> tracks_in(Connection& connection, const ResultFilter& filter) {
    std::vector<Track> tracks;
    if (filter.nodes.empty())
        tracks = read_tracks(
            connection.query("SELECT id, node, cohort, layout, parts, misdated FROM tracks ORDER BY node"));
    for (const std::string& node : filter.nodes)
        std::ranges::move(tracks_of(connection, node), std::back_inserter(tracks));
    std::erase_if(tracks, [&](const Track& track) { return !filter.has_cohort(track.cohort); });
    return tracks;
}

std::vector<SnapshotRow> last_rows(Connection& connection, const Track& track, Time since, Time until,
                                   std::size_t count) {
    SQLite::Statement& found = rows_from_newest(connection, track, since, until);
    std::vector<SnapshotRow> rows;
    while (rows.size() < count && found.executeStep()) rows.push_back(row_in(found));
    found.reset();
    std::ranges::reverse(rows);
    return rows;
}

bool LineCover::takes(const SnapshotRow& row) {
    if (taken_ < count_) {
        ++taken_;
        if (row.layout == layout_) return true;
        const std::vector<std::uint32_t>& has = catalog_->lines(row.layout).all;
        std::vector<std::uint32_t> lacks;
        std::ranges::set_difference(catalog_->lines(layout_).all, has, std::back_inserter(lacks));
        for (const std::uint32_t line : lacks) ++short_[line];
        return true;
    }
    bool helps = false;
    for (auto line = short_.begin(); line != short_.end();) {
        const bool has =
            row.layout == layout_ || std::ranges::binary_search(catalog_->lines(row.layout).all, line->first);
        helps = helps || has;
        line = has && --line->second == 0 ? short_.erase(line) : std::next(line);
    }
    return helps;
}

std::optional<SnapshotRow> first_row(Connection& connection, const Track& track, Time since) {
    std::optional<SnapshotRow> first;
    walk_on(connection, track, {.time = since}, {.time = Time::max()}, [&](const SnapshotRow& row) {
        first = row;
        return false;
    });
    return first;
}

std::vector<SnapshotRow> current_rows(Connection& connection, const Track& track, Time until,
                                      std::size_t count) {
    SQLite::Statement& found = rows_from_newest(connection, track, Time::min(), until);
    std::vector<SnapshotRow> rows;
    LineCover cover(connection, track, count);
    while (!cover.is_done() && found.executeStep()) {
        if (const SnapshotRow row = row_in(found); cover.takes(row)) rows.push_back(row);
    }
    found.reset();
    return rows;
}

std::vector<SnapshotRow> past_rows(Connection& connection, const Track& track, Time until) {
    std::vector<SnapshotRow> rows = current_rows(connection, track, until, last_of_past);
    if (rows.size() >= last_of_past) {
        const SnapshotRow end = rows[last_of_past - 1];
        const std::size_t first = rows.size();
        LineCover cover(connection, track, first_of_past);
        std::set<std::uint32_t> lacked;
        walk_on(connection, track, {.time = Time::min()}, end, [&](const SnapshotRow& row) {
            if (cover.takes(row)) rows.push_back(row);
            for (const auto& [line, results] : cover.shortfalls()) {
                if (results > 1) lacked.insert(line);
            }
            return !cover.is_done();
        });
        if (rows.size() - first >= first_of_past) {
            const SnapshotRow start = rows[first + first_of_past - 1];
            add_rows_between(connection, track, start, end, std::move(lacked), rows);
        }
    }
    std::ranges::sort(rows, {}, place_of);
    rows.erase(std::ranges::unique(rows, {}, &SnapshotRow::id).begin(), rows.end());
    return rows;
}

std::multimap<std::int64_t, SnapshotRow> current_partner_rows(Connection& connection, Time until) {
    TrackRowsById by_id;
    add_failed_pairs(connection, until, by_id);
    // It leaps from one name and benchmark to the next, and so never walks their past.
    for (std::pair<std::string, std::string> member;;) {
        SQLite::Statement& next = connection.query(
            "SELECT name, benchmark FROM partners WHERE (name, benchmark, time) > (?, ?, ?) ORDER BY 1, 2 "
            "LIMIT 1",
            member.first, member.second, micros(Time::max()));
        if (!next.executeStep()) break;
        member = {next.getColumn(0).getString(), next.getColumn(1).getString()};
        next.reset();
        SQLite::Statement& found = connection.query(
            "SELECT id, snapshots.time, versions, layout, track FROM partners JOIN snapshots ON id = "
            "snapshot "
            "WHERE name = ?1 AND benchmark = ?2 AND partners.time <= ?3 AND partners.time >= "
            "(SELECT max(time) FROM partners WHERE name = ?1 AND benchmark = ?2 AND time <= ?3) - ?4",
            member.first, member.second, micros(until), Duration(pair_round_length).count());
        add_track_rows(found, by_id);
    }
    std::multimap<std::int64_t, SnapshotRow> rows;
    for (const auto& entry : by_id) rows.insert(entry.second);
    return rows;
}

void add_partner_rows(const std::multimap<std::int64_t, SnapshotRow>& partner_rows, const Track& track,
                      std::vector<SnapshotRow>& rows) {
    const auto [first, end] = partner_rows.equal_range(track.id);
    if (first == end) return;
    for (auto row = first; row != end; ++row) rows.push_back(row->second);
    std::ranges::sort(rows, std::greater{}, place_of);
    rows.erase(std::ranges::unique(rows, {}, &SnapshotRow::id).begin(), rows.end());
}

}  // namespace fleetvet::history
