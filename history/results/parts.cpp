#include "history/results/parts.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "core/base/text.hpp"
#include "core/results/part_ids.hpp"
#include "history/results/snapshot_row.hpp"

namespace fleetvet::history {
namespace {

constexpr const char* oldest_parts_first =
    "SELECT time, parts, id FROM snapshots WHERE track = ? AND time BETWEEN ? AND ? ORDER BY time";
constexpr const char* newest_parts_first =
    "SELECT time, parts, id FROM snapshots WHERE track = ? AND time BETWEEN ? AND ? ORDER BY time DESC";

std::string plain_id(std::string_view id) {
    const std::string lower = to_lower(id);
    return lower.starts_with("gpu-") ? lower.substr(4) : lower;
}

/// Without the function, which a kernel log leaves out.
std::string bus_place(std::string_view address) {
    return to_lower(address.substr(0, address.find('.')));
}

/// The device that the snapshot has at the address, or an empty name.
std::string device_at(const Snapshot& snapshot, const std::string& address) {
    for (const auto& [index, remark] : snapshot.remarks) {
        if (index < snapshot.size() && bus_place(remark.address) == bus_place(address) &&
            !snapshot.part(snapshot.series(index).device).empty())
            return snapshot.series(index).device;
    }
    return "";
}

}  // namespace

struct PartIndex::State {
    Connection& connection;
    Time until;
    std::vector<Track> tracks;  // by node
    std::unordered_map<std::string, std::vector<const Track*>> tracks_by_part;

    void list_parts() {
        for (const Track& track : tracks) {
            for (const auto& [device, id] : parts_of(track)) {
                std::vector<const Track*>& own = tracks_by_part[id];
                if (own.empty() || own.back() != &track) own.push_back(&track);
            }
        }
    }

    [[nodiscard]] std::span<const Track> tracks_of(const std::string& node) const {
        const auto own = std::ranges::equal_range(tracks, node, {}, &Track::node);
        return {own.begin(), own.end()};
    }

    [[nodiscard]] const Catalog::Dictionary& parts_of(const Track& track) const {
        return connection.catalog.dictionary(track.parts);
    }

    /// `parts` as `prefer_uuids` would leave them, given all of the node's results.
    [[nodiscard]] Catalog::Dictionary named_parts(const std::string& node, Catalog::Dictionary parts) const {
        std::erase_if(parts, [&](const auto& part) {
            return !is_uuid(part.second) && std::ranges::any_of(tracks_of(node), [&](const Track& track) {
                const auto other = parts_of(track).find(part.first);
                return other != parts_of(track).end() && is_uuid(other->second);
            });
        });
        return parts;
    }

    [[nodiscard]] Snapshot read(const Track& track, const SnapshotRow& row) const {
        Snapshot snapshot = read_remarks(connection, track, row.id);
        snapshot.parts = named_parts(track.node, std::move(snapshot.parts));
        return snapshot;
    }

    /// The track's first and last rows in a period; none if it has no row in it.
    [[nodiscard]] std::vector<SnapshotRow> ends_of(const Track& track, Time from, Time to) const {
        std::vector<SnapshotRow> rows = last_rows(connection, track, from, std::min(to, until), 1);
        if (!rows.empty()) rows.insert(rows.begin(), first_row(connection, track, from).value_or(rows[0]));
        return rows;
    }

    /// When the first row that `query` finds with a part in `device` was measured. A track has the parts of
    /// all its rows, and any row may lack some.
    [[nodiscard]] std::optional<Time> first_with(const char* query, const Track& track,
                                                 const std::string& device, Time from, Time to) const {
        SQLite::Statement& rows =
            connection.query(query, track.id, micros(from), micros(std::min(to, until)));
        std::optional<Time> time;
        while (!time && rows.executeStep()) {
            if (connection.catalog.dictionary(rows.getColumn(1).getInt64()).contains(device))
                time = time_in(rows, 0);
        }
        rows.reset();
        return time;
    }

    /// The snapshots that name parts, nearest to the result on either side, which may tell what it is about.
    /// The most telling is first.
    [[nodiscard]] std::vector<Snapshot> around(const Record& result) const {
        constexpr std::chrono::hours longest_unnamed_run{1};
        const auto is_its_run = [&](const Snapshot& one) {
            return one.run == result.run &&
                   (!one.run.empty() || std::chrono::abs(one.time - result.time) < longest_unnamed_run);
        };
        std::vector<Snapshot> near;
        for (const Track& track : tracks_of(result.node)) {
            if (parts_of(track).empty()) continue;
            std::vector<SnapshotRow> rows = last_rows(connection, track, Time::min(), result.time, 1);
            if (const auto next = first_row(connection, track, result.time + Duration{1}))
                rows.push_back(*next);
            for (const SnapshotRow& row : rows) {
                Snapshot snapshot = read(track, row);
                if (snapshot.time <= result.time || is_its_run(snapshot)) near.push_back(std::move(snapshot));
            }
        }
        std::ranges::sort(near, std::greater{}, [&](const Snapshot& one) {
            return std::tuple(is_its_run(one), -std::chrono::abs(one.time - result.time), one.sequence);
        });
        return near;
    }
};

PartIndex::PartIndex(Store& store, Time until) : state_(new State{store.connection(), until}) {
    state_->tracks = guarded(store.path(), [&] { return tracks_in(store.connection(), {}); });
}

PartIndex::~PartIndex() = default;

std::vector<StoredFault> PartIndex::faults() {
    Connection& connection = state_->connection;
    return guarded(connection.path, [&] {
        const auto is_failed = [](const auto& series) { return series->outcome == Outcome::failed; };
        std::map<std::int64_t, bool> has_failure;
        std::vector<StoredFault> faults;
        for (const Track& track : state_->tracks) {
            const auto [layout, is_new] = has_failure.try_emplace(track.layout);
            if (is_new)
                layout->second = std::ranges::any_of(*connection.catalog.layout(track.layout), is_failed);
            if (!layout->second) continue;
            for (const SnapshotRow& row : last_rows(connection, track, Time::min(), state_->until)) {
                const Snapshot snapshot = state_->read(track, row);
                for (std::size_t i = 0; i < snapshot.size(); ++i) {
                    const FaultKind kind = part_fault_in(snapshot.series(i), snapshot.remark(i));
                    if (kind == FaultKind::none) continue;
                    faults.push_back({snapshot.record(i), row.id});
                    faults.back().fault = kind;
                }
            }
        }
        std::ranges::stable_sort(faults, {},
                                 [](const StoredFault& one) { return std::pair(one.time, one.sequence); });
        return faults;
    });
}

void PartIndex::identify(Record& result) {
    if (!result.device_id.empty() || (result.address.empty() && !is_slot(result.device))) return;
    const std::vector<Snapshot> near =
        guarded(state_->connection.path, [&] { return state_->around(result); });
    // An address is surer than a name, since the GPUs after a lost one may have moved up.
    for (const Snapshot& snapshot : result.address.empty() ? std::span<const Snapshot>() : near) {
        if (const std::string device = device_at(snapshot, result.address); !device.empty()) {
            result.device_id = snapshot.part(device);
            return;
        }
    }
    for (const Snapshot& snapshot : near) {
        if (result.device_id.empty() && is_slot(result.device))
            result.device_id = snapshot.part(result.device);
    }
}

bool PartIndex::has_result(const std::string& node, Time after, Time before,
                           const std::function<bool(const Layout&)>& test) {
    Connection& connection = state_->connection;
    return guarded(connection.path, [&] {
        return std::ranges::any_of(state_->tracks_of(node), [&](const Track& track) {
            if (!test(*connection.catalog.layout(track.layout))) return false;
            for (auto row = first_row(connection, track, after + Duration{1});
                 row && row->time < before && row->time <= state_->until;
                 row = first_row(connection, track, row->time + Duration{1})) {
                if (test(*connection.catalog.layout(row->layout))) return true;
            }
            return false;
        });
    });
}

bool PartIndex::has_result(const StoredFault& after, const StoredFault& before,
                           const std::function<bool(const Layout&)>& test) {
    if (has_result(after.node, after.time, before.time, test)) return true;
    if (after.time != before.time && after.time != unknown_time) return false;
    Connection& connection = state_->connection;
    return guarded(connection.path, [&] {
        return std::ranges::any_of(state_->tracks_of(after.node), [&](const Track& track) {
            return std::ranges::any_of(last_rows(connection, track, after.time, after.time),
                                       [&](const SnapshotRow& row) {
                                           return row.id > after.sequence &&
                                                  (row.id < before.sequence || after.time != before.time) &&
                                                  test(*connection.catalog.layout(row.layout));
                                       });
        });
    });
}

std::vector<std::string> PartIndex::nodes_of(const std::string& cohort) const {
    std::vector<std::string> nodes;
    for (const Track& track : state_->tracks) {
        if (track.cohort == cohort && (nodes.empty() || nodes.back() != track.node))
            nodes.push_back(track.node);
    }
    return nodes;
}

std::vector<Stay> PartIndex::sightings(const std::string& device_id, Time since, Time until) {
    return guarded(state_->connection.path, [&] {
        if (state_->tracks_by_part.empty()) state_->list_parts();
        std::vector<Stay> places;
        for (const Track* track : state_->tracks_by_part[device_id]) {
            for (const auto& [device, id] : state_->parts_of(*track)) {
                if (id != device_id) continue;
                const auto first = state_->first_with(oldest_parts_first, *track, device, since, until);
                const auto last = state_->first_with(newest_parts_first, *track, device, since, until);
                if (!first || !last) continue;
                auto place = std::ranges::find_if(places, [&, &slot = device](const Stay& one) {
                    return one.node == track->node && one.device == slot;
                });
                if (place == places.end())
                    place = places.insert(place, {track->node, device, id, *first, *last});
                place->first_seen = std::min(place->first_seen, *first);
                place->last_seen = std::max(place->last_seen, *last);
            }
        }
        std::ranges::stable_sort(places, {}, &Stay::first_seen);
        return places;
    });
}

std::vector<Stay> PartIndex::stays_in(const std::string& node) {
    return guarded(state_->connection.path, [&] {
        std::map<std::pair<Time, std::int64_t>, std::int64_t> rows;  // to their parts
        for (const Track& track : state_->tracks_of(node)) {
            SQLite::Statement& found = state_->connection.query(oldest_parts_first, track.id,
                                                                micros(Time::min()), micros(state_->until));
            while (found.executeStep())
                rows[{time_in(found, 0), found.getColumn(2).getInt64()}] = found.getColumn(1).getInt64();
        }
        std::vector<Stay> stays;
        std::map<std::string, std::size_t> present;  // by device
        std::map<std::int64_t, Catalog::Dictionary> named;
        for (const auto& [row, parts] : rows) {
            const auto [known, is_unread] = named.try_emplace(parts);
            if (is_unread)
                known->second = state_->named_parts(node, state_->connection.catalog.dictionary(parts));
            for (const auto& [device, id] : known->second) {
                const auto [stay, is_new] = present.try_emplace(device);
                if (is_new || stays[stay->second].device_id != id) {
                    stay->second = stays.size();
                    stays.push_back({node, device, id, row.first});
                }
                stays[stay->second].last_seen = row.first;
            }
        }
        return stays;
    });
}

std::vector<std::string> PartIndex::find(const std::string& name) {
    return guarded(state_->connection.path, [&] {
        if (state_->tracks_by_part.empty()) state_->list_parts();
        std::set<std::string> ids;
        for (const auto& [id, tracks] : state_->tracks_by_part) {
            if (plain_id(id) == plain_id(name)) ids.insert(id);
        }
        if (!ids.empty()) return std::vector(ids.begin(), ids.end());
        for (const Track& track : state_->tracks) {
            if (state_->parts_of(track).empty()) continue;
            for (const SnapshotRow& row : state_->ends_of(track, Time::min(), Time::max())) {
                if (Connection::integer(state_->connection.query(
                        "SELECT instr(lower(remarks), lower(?)) FROM snapshots WHERE id = ?", name,
                        row.id)) == 0)
                    continue;
                const Snapshot snapshot = read_remarks(state_->connection, track, row.id);
                for (const auto& [index, remark] : snapshot.remarks) {
                    if (index < snapshot.size() && to_lower(remark.serial) == to_lower(name))
                        ids.emplace(snapshot.part(snapshot.series(index).device));
                }
            }
        }
        ids.erase("");
        return std::vector(ids.begin(), ids.end());
    });
}

bool has_failures(Store& store) {
    return guarded(store.path(), [&] {
        return Connection::integer(
                   store.connection().query("SELECT 1 FROM series WHERE outcome = 'failed'")) == 1;
    });
}

}  // namespace fleetvet::history
