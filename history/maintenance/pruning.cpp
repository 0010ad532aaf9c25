#include "history/maintenance/pruning.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "history/ledger/holds.hpp"
#include "history/maintenance/scan_pruning.hpp"
#include "history/maintenance/telemetry_pruning.hpp"
#include "history/planning/jobs.hpp"
#include "history/results/parts.hpp"
#include "history/results/results.hpp"
#include "history/results/snapshot_row.hpp"

namespace fleetvet::history {
namespace {

class Pruner {
public:
    Pruner(Store& store, const Pruning& pruning)
        : store_(store),
          connection_(store.connection()),
          pruning_(pruning),
          holds_(current_holds(store)),
          partner_rows_(current_partner_rows(connection_, Time::max())) {
        for (const auto& [node, hold] : holds_) {
            for (const Track& track : tracks_of(connection_, node)) held_at_[track.cohort].insert(hold.since);
        }
        if (!has_failures(store)) return;
        for (const Record& fault : PartIndex(store, Time::max()).faults())
            part_faults_[fault.node].insert(fault.time);
    }

    void prune(const Track& track) {
        if (records_in(track.layout) == 0) return;
        connection_.catalog.trim();
        const std::vector<SnapshotRow> rows = last_rows(connection_, track, Time::min(), Time::max());
        const std::map<std::int64_t, Kept> reasons = reasons_to_keep(track, rows);
        for (const SnapshotRow& row : rows) {
            if (!pruning_.filter.has_time(row.time)) continue;
            const std::size_t records = records_in(row.layout);
            if (records == 0) continue;
            if (const auto reason = reasons.find(row.id); reason != reasons.end()) {
                pruned_.kept[static_cast<std::size_t>(reason->second)] += records;
                continue;
            }
            pruned_.removed += records;
            nodes_.insert(track.node);
            if (!pruning_.dry_run) remove(track, row);
        }
        if (!pruning_.dry_run && last_rows(connection_, track, Time::min(), Time::max(), 1).empty())
            connection_.query("DELETE FROM tracks WHERE id = ?", track.id).exec();
    }

    [[nodiscard]] Pruned finish() {
        pruned_.nodes = nodes_.size();
        if (pruned_.removed > 0 && !pruning_.dry_run && pruning_.forgets_imports)
            connection_.query("DELETE FROM imports").exec();
        return pruned_;
    }

private:
    const SeriesChoice& others_in(std::int64_t layout) {
        return others_
            .try_emplace(layout, connection_.catalog.layout(layout), pruning_.filter,
                         SeriesChoice::Side::others)
            .first->second;
    }

    /// How many pass the filter.
    std::size_t records_in(std::int64_t layout) {
        return connection_.catalog.layout(layout)->size() - others_in(layout).series().size();
    }

    void list_troubles(const std::string& node) {
        if (std::exchange(node_of_troubles_, node) == node) return;
        troubles_.clear();
        for (const Track& track : tracks_of(connection_, node)) {
            if (!tells_of_trouble(*connection_.catalog.layout(track.layout))) continue;
            for (const SnapshotRow& row : last_rows(connection_, track, Time::min(), Time::max()))
                troubles_.insert(row.time);
        }
    }

    /// By the row's id. Each rule is kept for every line, though some rows lack it.
    [[nodiscard]] std::map<std::int64_t, Kept> reasons_to_keep(const Track& track,
                                                               const std::vector<SnapshotRow>& rows) {
        const std::optional<Duration> period = pruning_.thin_to;
        std::map<std::int64_t, Kept> reasons;
        const auto keep = [&](Kept reason, const std::vector<SnapshotRow>& some) {
            for (const SnapshotRow& row : some) reasons.try_emplace(row.id, reason);
        };
        if (holds_.contains(track.node)) keep(Kept::held, rows);
        for (const Time hold : held_at_[track.cohort])
            keep(Kept::compared, current_rows(connection_, track, hold));
        if (period || pruning_.filter.until != Time::max())
            keep(Kept::undated, last_rows(connection_, track, unknown_time, unknown_time));
        if (!pruning_.latest_too) {
            keep(Kept::latest, current_rows(connection_, track, Time::max(), period ? last_of_past : 2));
            keep(Kept::latest, rows_in_force(connection_, track, Time::max(), partner_rows_));
            keep(Kept::trouble, rows_of_marks(track, rows));
        }
        if (!period) return reasons;

        list_troubles(track.node);
        using Row = const SnapshotRow&;
        const auto other_version = [](Row a, Row b) { return a.versions != b.versions; };
        keep(Kept::baseline, first_after(track, rows, first_of_past, [](Row, Row) { return false; }));
        keep(Kept::trouble, first_after(track, rows, 1, [&](Row a, Row b) {
                 const auto trouble = troubles_.lower_bound(a.time);
                 return trouble != troubles_.end() && *trouble <= b.time;
             }));
        keep(Kept::version, first_after(track, rows, 1, other_version));
        keep(Kept::version, first_after(track, {rows.rbegin(), rows.rend()}, 1, other_version));
        keep(Kept::sample, first_after(track, rows, 1, [&](Row a, Row b) {
                 return a.time.time_since_epoch() / *period != b.time.time_since_epoch() / *period;
             }));
        return reasons;
    }

    /// Those that a mark may rest on: a part's fault, or the next result, which tells two falls from one.
    [[nodiscard]] std::vector<SnapshotRow> rows_of_marks(const Track& track,
                                                         const std::vector<SnapshotRow>& rows) const {
        const auto faults = part_faults_.find(track.node);
        std::vector<SnapshotRow> kept;
        for (std::size_t i = 0; faults != part_faults_.end() && i < rows.size(); ++i) {
            const auto fault = faults->second.lower_bound(i == 0 ? Time::min() : rows[i - 1].time);
            if (fault != faults->second.end() && *fault <= rows[i].time) kept.push_back(rows[i]);
        }
        return kept;
    }

    /// The rows that hold each line's first `count` results, from the start and after each pair that
    /// `are_apart`.
    [[nodiscard]] std::vector<SnapshotRow> first_after(
        const Track& track, const std::vector<SnapshotRow>& rows, std::size_t count,
        const std::function<bool(const SnapshotRow&, const SnapshotRow&)>& are_apart) const {
        std::vector<SnapshotRow> first;
        LineCover cover(connection_, track, count);
        for (std::size_t i = 0; i < rows.size(); ++i) {
            if (i > 0 && are_apart(rows[i - 1], rows[i])) cover = {connection_, track, count};
            if (cover.takes(rows[i])) first.push_back(rows[i]);
        }
        return first;
    }

    /// What the row holds of other benchmarks is stored anew.
    void remove(const Track& track, const SnapshotRow& row) {
        const SeriesChoice& others = others_in(row.layout);
        std::vector<Snapshot> rest;
        if (!others.series().empty())
            rest.push_back(others.apply(read_snapshot(connection_, track, row.id, Steps::load)));
        delete_snapshot(connection_, track.node, row);
        if (!rest.empty()) add_snapshots(store_, rest);
    }

    Store& store_;
    Connection& connection_;
    const Pruning& pruning_;
    std::map<std::string, Hold> holds_;
    std::multimap<std::int64_t, SnapshotRow> partner_rows_;
    std::map<std::string, std::set<Time>> held_at_;  ///< By cohort.
    std::unordered_map<std::int64_t, SeriesChoice> others_;
    std::string node_of_troubles_;
    std::set<Time> troubles_;
    std::map<std::string, std::set<Time>> part_faults_;  ///< By node.
    std::set<std::string> nodes_;
    Pruned pruned_;
};

/// A job is of no benchmark, and is evidence on all of its nodes, so only a filter of time takes it.
std::size_t prune_jobs(Store& store, const Pruning& pruning) {
    const ResultFilter& filter = pruning.filter;
    if (filter != ResultFilter{.since = filter.since, .until = filter.until}) return 0;
    const Time until =
        pruning.latest_too
            ? filter.until
            : std::min(filter.until, start_of_offender_window(store, Time::max()) - Duration{1});
    return delete_jobs(store, filter.since, until, pruning.dry_run);
}

}  // namespace

Pruned prune(Store& store, const Pruning& pruning,
             const std::function<void(std::size_t done, std::size_t total)>& progress) {
    return guarded(store.path(), [&] {
        Transaction transaction(store, pruning.dry_run ? Transaction::Mode::read : Transaction::Mode::write);
        Pruner pruner(store, pruning);
        const std::vector<Track> tracks = tracks_in(store.connection(), pruning.filter);
        for (std::size_t i = 0; i < tracks.size(); ++i) {
            pruner.prune(tracks[i]);
            if (progress) progress(i + 1, tracks.size());
        }
        Pruned pruned = pruner.finish();
        pruned.scans = prune_scans(store, pruning);
        pruned.telemetry_days = prune_telemetry(store, pruning);
        pruned.jobs = prune_jobs(store, pruning);
        transaction.commit();
        return pruned;
    });
}

void shrink(Store& store) {
    guarded(store.path(), [&] { store.connection().database.exec("VACUUM"); });
}

}  // namespace fleetvet::history
