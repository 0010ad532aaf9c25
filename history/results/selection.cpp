#include "history/results/selection.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/base/text.hpp"
#include "history/results/snapshot_row.hpp"
#include "history/results/telemetry.hpp"

namespace fleetvet::history {

struct Selection::State {
    Store& store;
    Connection& connection;
    ResultFilter filter;
    VersionTest runs;
    std::int64_t last_id = 0;
    std::vector<std::string> nodes;
    std::unordered_map<std::string, std::vector<Track>> tracks;
    std::unordered_map<std::int64_t, SeriesChoice> choices;
    std::unordered_map<std::int64_t, bool> passing_versions;
    std::optional<Time> partners_until;
    std::multimap<std::int64_t, SnapshotRow> partner_rows;

    const SeriesChoice& choice(std::int64_t layout) {
        return choices.try_emplace(layout, connection.catalog.layout(layout), filter).first->second;
    }

    bool passes(std::int64_t versions) {
        const auto [known, added] = passing_versions.try_emplace(versions);
        if (added) known->second = runs(connection.catalog.dictionary(versions));
        return known->second;
    }

    [[nodiscard]] std::int64_t newest_id() const {
        return Connection::integer(connection.query("SELECT max(id) FROM snapshots"));
    }

    bool counts(const SnapshotRow& row) {
        // SQLite does not notice a part of a page that has become zeros, and then misses rows that its index
        // has.
        if (row.id > last_id && row.id > newest_id()) connection.fail_damaged("a snapshot is missing");
        return row.id <= last_id && filter.has_time(row.time) && (!runs || passes(row.versions)) &&
               !choice(row.layout).series().empty();
    }

    Entry entry(const Track& track, const SnapshotRow& row) {
        return {track.id, track.cohort, row.time, connection.catalog.dictionary(row.versions),
                choice(row.layout).series()};
    }

    /// Oldest first.
    std::vector<SnapshotRow> rows(const Track& track, Time until = Time::max()) {
        std::vector<SnapshotRow> found =
            last_rows(connection, track, filter.since, std::min(until, filter.until));
        std::erase_if(found, [&](const SnapshotRow& row) { return !counts(row); });
        return found;
    }

    const std::multimap<std::int64_t, SnapshotRow>& partner_rows_at(Time until) {
        if (std::exchange(partners_until, until) != until)
            partner_rows = current_partner_rows(connection, until);
        return partner_rows;
    }

    /// Those of each line's last `count` results as of `until`, and of the latest round between nodes.
    std::vector<SnapshotRow> newest_rows(const Track& track, std::size_t count, Time until) {
        if (runs) {
            std::vector<SnapshotRow> found = rows(track, until);
            found.erase(found.begin(),
                        found.end() - static_cast<std::ptrdiff_t>(std::min(count, found.size())));
            return found;
        }
        std::vector<SnapshotRow> found =
            current_rows(connection, track, std::min(until, filter.until), count);
        add_partner_rows(partner_rows_at(std::min(until, filter.until)), track, found);
        std::erase_if(found, [&](const SnapshotRow& row) { return !counts(row); });
        return found;
    }

    std::vector<Snapshot> read(const std::string& node,
                               const std::function<std::vector<SnapshotRow>(const Track&)>& choose) {
        return guarded(connection.path, [&] {
            Transaction reading(store, Transaction::Mode::read);
            std::vector<Snapshot> snapshots;
            for (const Track& track : tracks[node]) {
                for (const SnapshotRow& row : choose(track)) {
                    const SeriesChoice& chosen = choice(row.layout);
                    const Steps steps = tells_of_trouble(chosen.series()) ? Steps::load : Steps::skip;
                    snapshots.push_back(chosen.apply(read_snapshot(connection, track, row.id, steps)));
                }
            }
            reading.commit();
            std::ranges::sort(snapshots, &Snapshot::precedes);
            return snapshots;
        });
    }

    /// Nothing if the row has been deleted since it was listed. The index tells that from damage.
    std::optional<Snapshot> read_if_there(const Track& track, const SnapshotRow& row) {
        Transaction reading(store, Transaction::Mode::read);
        std::optional<Snapshot> snapshot;
        if (Connection::integer(connection.query("SELECT 1 FROM tracks CROSS JOIN snapshots INDEXED BY "
                                                 "snapshots_by_track ON track = tracks.id "
                                                 "WHERE snapshots.id = ? AND time = ? "
                                                 "AND (node, cohort, snapshots.layout) = (?, ?, ?)",
                                                 row.id, micros(row.time), track.node, track.cohort,
                                                 row.layout)) != 0) {
            snapshot = choice(row.layout).apply(read_snapshot(connection, track, row.id, Steps::load));
        }
        reading.commit();
        return snapshot;
    }

    /// Calls `visit` with the chosen rows of the node in full, oldest first.
    void visit_rows(const std::string& node,
                    const std::function<std::vector<SnapshotRow>(const Track&)>& choose,
                    const std::function<void(Snapshot)>& visit) {
        std::vector<std::pair<SnapshotRow, const Track*>> chosen;
        for (const Track& track : tracks[node]) {
            for (const SnapshotRow& row : choose(track)) chosen.emplace_back(row, &track);
        }
        std::ranges::sort(chosen, {},
                          [](const auto& one) { return std::pair(one.first.time, one.first.id); });
        for (const auto& [row, track] : chosen) {
            if (std::optional<Snapshot> snapshot = read_if_there(*track, row)) visit(std::move(*snapshot));
        }
    }
};

Selection::Selection(Store& store, ResultFilter filter, VersionTest runs)
    : state_(new State{store, store.connection(), std::move(filter), std::move(runs)}) {
    State& state = *state_;
    guarded(store.path(), [&] {
        Transaction listing(store, Transaction::Mode::read);
        state.last_id = state.newest_id();
        for (Track& track : tracks_in(state.connection, state.filter)) {
            const auto is_chosen = [&](const SnapshotRow& row) {
                return state.filter.has_time(row.time) && !state.choice(row.layout).series().empty();
            };
            if (state.choice(track.layout).series().empty() ||
                std::ranges::none_of(current_rows(state.connection, track, state.filter.until), is_chosen))
                continue;
            std::vector<Track>& of_node = state.tracks[track.node];
            if (of_node.empty()) state.nodes.push_back(track.node);
            of_node.push_back(std::move(track));
        }
        listing.commit();
    });
    std::ranges::sort(state.nodes, NaturalLess{});
}

Selection::~Selection() = default;

const std::vector<std::string>& Selection::nodes() const {
    return state_->nodes;
}

std::vector<Snapshot> Selection::spread(const std::string& node, std::size_t most) {
    return state_->read(node, [&](const Track& track) {
        std::vector<SnapshotRow> rows = state_->rows(track);
        if (rows.size() <= most) return rows;
        std::vector<SnapshotRow> chosen;
        for (std::size_t i = 0; i < most; ++i) chosen.push_back(rows[(2 * i + 1) * rows.size() / (2 * most)]);
        return chosen;
    });
}

void Selection::list(const std::string& node, const std::function<void(const Entry&)>& visit) {
    guarded(state_->connection.path, [&] {
        for (const Track& track : state_->tracks[node]) {
            for (const SnapshotRow& row : state_->rows(track)) visit(state_->entry(track, row));
        }
    });
}

std::vector<Snapshot> Selection::where(const std::string& node,
                                       const std::function<bool(const Entry&)>& test) {
    return state_->read(node, [&](const Track& track) {
        std::vector<SnapshotRow> rows = state_->rows(track);
        std::erase_if(rows, [&](const SnapshotRow& row) { return !test(state_->entry(track, row)); });
        return rows;
    });
}

std::vector<Snapshot> Selection::newest(const std::string& node, std::size_t count, Time until) {
    return state_->read(node, [&](const Track& track) { return state_->newest_rows(track, count, until); });
}

void Selection::for_each(const std::function<void(const Snapshot&)>& visit) {
    guarded(state_->connection.path, [&] {
        for (const std::string& node : state_->nodes)
            state_->visit_rows(
                node, [&](const Track& track) { return state_->rows(track); }, visit);
    });
}

void Selection::for_each_latest(const std::function<void(const Snapshot&)>& visit) {
    guarded(state_->connection.path, [&] {
        const auto in_force = [&](const Track& track) { return state_->newest_rows(track, 1, Time::max()); };
        for (const std::string& node : state_->nodes) {
            std::vector<Snapshot> snapshots;
            state_->visit_rows(node, in_force,
                               [&](Snapshot snapshot) { snapshots.push_back(std::move(snapshot)); });
            for (const Snapshot& snapshot : only_latest(std::move(snapshots))) visit(snapshot);
        }
    });
}

bool Selection::has_fine_times() {
    const auto is_fine = [](const SnapshotRow& row) { return micros(row.time) % std::micro::den != 0; };
    return guarded(state_->connection.path, [&] {
        for (const auto& [node, tracks] : state_->tracks) {
            for (const Track& track : tracks) {
                if (std::ranges::any_of(state_->rows(track), is_fine)) return true;
            }
        }
        return false;
    });
}

std::vector<Selection::Tally> Selection::tally(const std::string& node) {
    return guarded(state_->connection.path, [&] {
        std::map<std::int64_t, std::size_t> by_layout;
        for (const Track& track : state_->tracks[node]) {
            for (const SnapshotRow& row : state_->rows(track)) ++by_layout[row.layout];
        }
        std::vector<Tally> tallies;
        tallies.reserve(by_layout.size());
        for (const auto& [layout, count] : by_layout)
            tallies.push_back({&state_->choice(layout).series(), count});
        return tallies;
    });
}

StoredNames stored_names(Store& store) {
    return guarded(store.path(), [&] {
        StoredNames names;
        for (const Track& track : tracks_in(store.connection(), {})) {
            names.nodes.insert(track.node);
            names.cohorts.insert(track.cohort);
        }
        SQLite::Statement& hosts = store.connection().query(
            "SELECT node, cohort FROM scan_hosts WHERE scan IN (SELECT listed FROM last_scans)");
        while (hosts.executeStep()) {
            names.nodes.insert(hosts.getColumn(0).getString());
            names.cohorts.insert(hosts.getColumn(1).getString());
        }
        SQLite::Statement& rows = store.connection().query(
            "SELECT benchmark, metric FROM series UNION SELECT benchmark, metric FROM scans JOIN scan_lanes "
            "ON scan = id");
        while (rows.executeStep())
            names.metrics[rows.getColumn(0).getString()].insert(rows.getColumn(1).getString());
        for (const NodeTelemetry& of : telemetry_sources(store)) {
            names.nodes.insert(of.node);
            names.metrics[of.source];
        }
        return names;
    });
}

std::map<std::string, std::set<std::string>> stored_versions(Store& store) {
    Connection& connection = store.connection();
    return guarded(connection.path, [&] {
        std::map<std::string, std::set<std::string>> versions;
        for (const std::int64_t id : all_ids(connection.query("SELECT DISTINCT versions FROM snapshots"))) {
            for (const auto& [software, version] : connection.catalog.dictionary(id))
                versions[software].insert(version);
        }
        return versions;
    });
}

}  // namespace fleetvet::history
