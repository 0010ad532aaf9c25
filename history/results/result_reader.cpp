#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "core/results/part_ids.hpp"
#include "history/results/results.hpp"
#include "history/results/snapshot_row.hpp"
#include "history/sqlite/blob.hpp"

namespace fleetvet::history {
namespace {

constexpr std::size_t all_of_past = first_of_past + between_of_past + last_of_past;

bool is_consistent(const Snapshot& snapshot) {
    const auto finite = [](double value) { return std::isfinite(value); };
    if (snapshot.size() != snapshot.layout->size() || !std::ranges::all_of(snapshot.medians, finite))
        return false;
    if (snapshot.step_ends.empty()) return snapshot.steps.empty();
    if (snapshot.step_ends.size() != snapshot.size() || !std::ranges::is_sorted(snapshot.step_ends) ||
        snapshot.step_ends.back() != snapshot.steps.size()) {
        return false;
    }
    for (std::size_t i = 0; i < snapshot.size(); ++i) {
        if (snapshot.values(i).empty() && snapshot.series(i).outcome == Outcome::ok) return false;
    }
    return std::ranges::all_of(snapshot.steps, finite);
}

void check_snapshot(Connection& connection, const Snapshot& snapshot, const SQLite::Column& digest,
                    Steps steps) {
    if (!is_consistent(snapshot))
        connection.fail_damaged(
            fmt::format("the values of snapshot {} do not fit its layout", snapshot.sequence));
    if (!digest.isNull() && digest.getInt64() != digest_of(snapshot, steps))
        connection.fail_damaged(
            fmt::format("snapshot {} has changed since it was stored", snapshot.sequence));
}

/// From a row that starts with id, time, run, versions, layout, parts, digest and medians.
Snapshot medians_in(Connection& connection, const Track& track, SQLite::Statement& row) {
    Catalog& catalog = connection.catalog;
    Snapshot snapshot{.node = track.node,
                      .cohort = track.cohort,
                      .time = time_in(row, 1),
                      .run = row.getColumn(2).getString(),
                      .versions = catalog.dictionary(row.getColumn(3).getInt64()),
                      .parts = catalog.dictionary(row.getColumn(5).getInt64()),
                      .sequence = row.getColumn(0).getInt64(),
                      .is_misdated = track.is_misdated,
                      .layout = catalog.passing_layout(row.getColumn(4).getInt64()),
                      .medians = read_array<double>(row.getColumn(7))};
    check_snapshot(connection, snapshot, row.getColumn(6), Steps::skip);
    return snapshot;
}

void add_steps(Connection& connection, Snapshot& snapshot) {
    SQLite::Statement& row =
        connection.query("SELECT digest, step_ends, steps FROM steps WHERE snapshot = ?", snapshot.sequence);
    if (row.executeStep()) {
        snapshot.step_ends = read_array<std::uint32_t>(row.getColumn(1));
        snapshot.steps = read_array<double>(row.getColumn(2));
        check_snapshot(connection, snapshot, row.getColumn(0), Steps::load);
        row.reset();
        return;
    }
    // Retention takes the index's entry with the row, and damage does not.
    if (Connection::integer(
            connection.query("SELECT 1 FROM steps INDEXED BY steps_by_time WHERE time = ? AND snapshot = ?",
                             micros(snapshot.time), snapshot.sequence)) == 1)
        connection.fail_damaged(fmt::format("the steps of snapshot {} are missing", snapshot.sequence));
    for (std::size_t i = 0; i < snapshot.size(); ++i) {
        if (snapshot.series(i).outcome == Outcome::ok) snapshot.steps.push_back(snapshot.medians[i]);
        snapshot.step_ends.push_back(static_cast<std::uint32_t>(snapshot.steps.size()));
    }
}

/// With only those remarks that have digests, which `Catalog::encode` begins with a space.
void read_past(Connection& connection, const Track& track, Time until, std::vector<Snapshot>& snapshots) {
    const auto read_all = [&](SQLite::Statement& rows) {
        while (rows.executeStep()) {
            Snapshot& snapshot = snapshots.emplace_back(medians_in(connection, track, rows));
            if (!rows.isColumnNull(8))
                snapshot.remarks = connection.catalog.decode_remarks(rows.getColumn(8).getString());
        }
    };
    const bool is_long = Connection::integer(connection.query(
                             "SELECT 1 FROM snapshots WHERE track = ? AND time <= ? LIMIT 1 OFFSET ?",
                             track.id, micros(until), static_cast<std::int64_t>(all_of_past))) == 1;
    if (!is_long) {
        return read_all(
            connection.query("SELECT id, time, run, versions, layout, parts, digest, medians, "
                             "iif(remarks GLOB ' *', remarks, NULL) FROM snapshots "
                             "WHERE track = ? AND time <= ?",
                             track.id, micros(until)));
    }
    for (const SnapshotRow& row : past_rows(connection, track, until)) {
        const std::size_t before = snapshots.size();
        read_all(
            connection.query("SELECT id, time, run, versions, layout, parts, digest, medians, "
                             "iif(remarks GLOB ' *', remarks, NULL) FROM snapshots WHERE id = ?",
                             row.id));
        if (snapshots.size() == before) connection.fail_damaged("a snapshot is missing");
    }
}

/// Reads in full those of a track's `past` that hold each line's last two results.
void add_last_steps(Connection& connection, const Track& track, Time until, std::span<Snapshot> past) {
    for (const SnapshotRow& row : current_rows(connection, track, until, 2)) {
        const auto one = std::ranges::find(past, row.id, &Snapshot::sequence);
        if (one != past.end()) *one = read_snapshot(connection, track, row.id, Steps::load);
    }
}

/// Snapshots are large, so each is moved only once.
std::vector<Snapshot> oldest_first(std::vector<Snapshot> snapshots) {
    if (std::ranges::is_sorted(snapshots, &Snapshot::precedes)) return snapshots;
    std::vector<std::tuple<Time, std::int64_t, Snapshot*>> order;
    order.reserve(snapshots.size());
    for (Snapshot& one : snapshots) order.emplace_back(one.time, one.sequence, &one);
    std::ranges::sort(order);
    std::vector<Snapshot> sorted;
    sorted.reserve(snapshots.size());
    for (const auto& [time, sequence, one] : order) sorted.push_back(std::move(*one));
    return sorted;
}

/// Whether two of the tracks have a benchmark in common.
bool overlap(Connection& connection, const std::vector<Track>& tracks) {
    std::unordered_map<std::string_view, std::int64_t> owners;
    for (const Track& track : tracks) {
        std::string_view last;
        for (const auto& series : *connection.catalog.layout(track.layout)) {
            if (std::exchange(last, series->benchmark) != series->benchmark &&
                owners.try_emplace(series->benchmark, track.id).first->second != track.id)
                return true;
        }
    }
    return false;
}

}  // namespace

bool tells_of_trouble(const Layout& layout) {
    return std::ranges::any_of(layout, [](const auto& series) {
        return series->outcome != Outcome::ok && series->outcome != Outcome::unsupported;
    });
}

std::int64_t digest_of(const Snapshot& snapshot, Steps steps) {
    auto digest = static_cast<XXH64_hash_t>(micros(snapshot.time));
    const auto add = [&](const auto& numbers, bool counts) {
        digest = XXH3_64bits_withSeed(numbers.data(), counts ? std::span(numbers).size_bytes() : 0, digest);
    };
    add(snapshot.medians, true);
    add(snapshot.step_ends, steps == Steps::load);
    add(snapshot.steps, steps == Steps::load);
    return static_cast<std::int64_t>(digest);
}

Snapshot read_snapshot(Connection& connection, const Track& track, std::int64_t id, Steps steps) {
    SQLite::Statement& row = connection.query(
        "SELECT id, time, run, versions, layout, parts, digest, medians, has_steps, remarks FROM snapshots "
        "WHERE id = ?",
        id);
    if (!row.executeStep()) connection.fail_damaged("a snapshot is missing");
    // Kept, since callers work things out once for each layout.
    static_cast<void>(connection.catalog.layout(row.getColumn(4).getInt64()));
    Snapshot snapshot = medians_in(connection, track, row);
    if (steps == Steps::load && !row.isColumnNull(9))
        snapshot.remarks = connection.catalog.decode_remarks(row.getColumn(9).getString());
    if (steps == Steps::load && row.getColumn(8).getInt() != 0) add_steps(connection, snapshot);
    row.reset();
    return snapshot;
}

Snapshot read_remarks(Connection& connection, const Track& track, std::int64_t id) {
    Snapshot snapshot = read_snapshot(connection, track, id, Steps::skip);
    SQLite::Statement& row =
        connection.query("SELECT remarks FROM snapshots WHERE id = ? AND remarks NOTNULL", id);
    if (row.executeStep()) snapshot.remarks = connection.catalog.decode_remarks(row.getColumn(0).getString());
    row.reset();
    return snapshot;
}

bool has_lost_steps(Connection& connection, std::int64_t id) {
    return Connection::integer(connection.query("SELECT has_steps AND NOT EXISTS (SELECT 1 FROM steps WHERE "
                                                "snapshot = id) FROM snapshots WHERE id = ?",
                                                id)) != 0;
}

std::vector<SnapshotRow> rows_in_force(Connection& connection, const Track& track, Time until,
                                       const std::multimap<std::int64_t, SnapshotRow>& partner_rows) {
    const auto is_ok = [](const auto& series) { return series->outcome == Outcome::ok; };
    std::vector<SnapshotRow> rows =
        current_rows(connection, track, until,
                     std::ranges::all_of(*connection.catalog.layout(track.layout), is_ok) ? 1 : 2);
    add_partner_rows(partner_rows, track, rows);
    return rows;
}

bool has_results(Store& store) {
    return guarded(store.path(), [&] {
        return Connection::integer(store.connection().query("SELECT 1 FROM tracks")) == 1;
    });
}

std::vector<Snapshot> latest_snapshots(Store& store, Time until, const std::set<std::string>& nodes,
                                       std::vector<Snapshot> earlier, Time now) {
    Connection& connection = store.connection();
    return guarded(connection.path, [&] {
        Transaction reading(store, Transaction::Mode::read);
        const std::vector<Track> tracks = tracks_in(connection, {.nodes = nodes});
        const Time present = std::min(until, now);
        const auto partner_rows = current_partner_rows(connection, present);
        std::ranges::sort(earlier, {}, &Snapshot::sequence);
        std::vector<Snapshot> snapshots;
        snapshots.reserve(tracks.size());
        std::vector<std::pair<std::size_t, const Track*>> unread;
        for (const Track& track : tracks) {
            std::vector<SnapshotRow> rows = rows_in_force(connection, track, present, partner_rows);
            if (rows.empty() && present < until) rows = current_rows(connection, track, until);
            for (const SnapshotRow& row : rows) {
                const auto known = std::ranges::lower_bound(earlier, row.id, {}, &Snapshot::sequence);
                // The id of a deleted row may be given out again.
                if (known != earlier.end() && known->sequence == row.id && known->time == row.time &&
                    known->node == track.node && known->layout == connection.catalog.layout(row.layout)) {
                    snapshots.push_back(std::move(*known));
                } else {
                    unread.emplace_back(snapshots.size(), &track);
                    snapshots.push_back({.sequence = row.id});
                }
            }
        }
        earlier = std::vector<Snapshot>();
        for (const auto& [i, track] : unread)
            snapshots[i] = read_snapshot(connection, *track, snapshots[i].sequence, Steps::load);
        reading.commit();
        return snapshots;
    });
}

std::vector<Snapshot> past_snapshots(Store& store, const std::string& node, Time until, Steps steps) {
    Connection& connection = store.connection();
    return guarded(connection.path, [&] {
        Transaction reading(store, Transaction::Mode::read);
        connection.catalog.trim();
        const std::vector<Track> tracks = tracks_of(connection, node);
        const bool has_repeats =
            Connection::integer(connection.query("SELECT 1 FROM tracks WHERE node = ? AND (SELECT 1 FROM "
                                                 "snapshots WHERE track = tracks.id AND time <= ? "
                                                 "LIMIT 1 OFFSET 1)",
                                                 node, micros(until))) == 1;
        std::vector<Snapshot> snapshots;
        if (has_repeats || overlap(connection, tracks)) {
            snapshots.reserve(tracks.size() * all_of_past);
            for (const Track& track : tracks) {
                if (track.is_misdated) continue;
                const std::size_t first = snapshots.size();
                read_past(connection, track, until, snapshots);
                if (steps == Steps::load)
                    add_last_steps(connection, track, until, std::span(snapshots).subspan(first));
            }
        }
        reading.commit();
        prefer_uuids(snapshots);
        return oldest_first(std::move(snapshots));
    });
}

}  // namespace fleetvet::history
