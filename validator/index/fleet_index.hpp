#pragma once

// The fleet at one moment: each device's latest result, arranged by what it is compared with.

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/results/snapshot.hpp"
#include "core/verdicts/criteria.hpp"
#include "core/verdicts/validator_options.hpp"
#include "validator/evidence/evidence.hpp"
#include "validator/index/threshold.hpp"

namespace fleetvet::validator {

/// One result. It points into a snapshot.
struct Sample {
    const Snapshot* snapshot = nullptr;
    std::uint32_t index = 0;
    std::uint32_t node = 0;
    std::uint32_t place = 0;  ///< Stands for its device and peer.
    double median = 0;

    [[nodiscard]] const Series& series() const { return snapshot->series(index); }
    [[nodiscard]] std::span<const double> steps() const { return snapshot->values(index); }
};

/// Calls `visit` with each node's run of `samples`, which are in order of node.
template <typename Visit>
void for_each_node(std::span<const Sample> samples, Visit visit) {
    for (std::size_t begin = 0, end = 0; begin < samples.size(); begin = end) {
        while (end < samples.size() && samples[end].node == samples[begin].node) ++end;
        visit(samples.subspan(begin, end - begin), begin);
    }
}

/// Results of one moment and run were one attempt, even where they are stored apart.
[[nodiscard]] inline bool same_attempt(const Snapshot& a, const Snapshot& b) {
    return &a == &b || (a.time == b.time && a.run == b.run && (a.time != unknown_time || !a.run.empty()));
}

/// Whether both name the part in `device`, and not the same one.
[[nodiscard]] inline bool has_other_part(const Snapshot& a, const Snapshot& b, const std::string& device) {
    return !a.part(device).empty() && !b.part(device).empty() && a.part(device) != b.part(device);
}

class FleetIndex {
public:
    static constexpr std::uint32_t none = UINT32_MAX;
    enum class Ages { fresh, any };

    /// Where a series of a snapshot belongs.
    struct Key {
        std::uint32_t column = none;  ///< None unless its outcome is `ok`.
        std::uint32_t place = 0;
        std::uint32_t line =
            0;  ///< Stands for its benchmark, metric, place and group: a later result replaces it.
    };

    struct Node {
        std::string name;
        std::uint32_t cohort = 0;             ///< That of its newest result.
        std::span<const Snapshot> snapshots;  ///< The fresh ones, newest first.
        Time newest = unknown_time;
        std::span<const Snapshot> with_stale;  ///< Those, and then the stale ones.
        const NodeSuites* suites = nullptr;
        std::vector<std::pair<std::string, Time>> future;  ///< See `NodeResults`.

        /// The lines whose last result is from before the latest run of their benchmark.
        std::vector<std::uint32_t> void_lines;

        /// The last results of those among them that the latest run should have had, by column.
        std::vector<std::pair<Key, const Snapshot*>> left_out;

        [[nodiscard]] std::span<const Snapshot> stale() const { return with_stale.subspan(snapshots.size()); }
    };

    struct Cohort {
        std::string name;
        std::vector<std::uint32_t> nodes;  ///< Those that have fresh results.
        Threshold cut{1, 0};
    };

    /// The results that are compared with each other: one cohort, benchmark, metric, unit and direction.
    struct MetricGroup {
        Criterion blank;  ///< Only its identity is set.
        std::uint32_t cohort = 0;
        std::size_t nodes = 0;
        std::size_t devices = 0;
        std::uint32_t benchmark = 0;  ///< Stands for its benchmark's name.
        bool is_left_out = false;     ///< Some node's latest run has left out a result of it.

        [[nodiscard]] bool is_judged() const { return blank.scale.better != Better::unknown; }
        [[nodiscard]] bool is_fleet() const { return nodes >= 2 && devices >= 4; }
    };

    /// `snapshots` holds at least each device's latest results, in any order. Only those that `rules` take
    /// for evidence are in its columns. A node that has none is still listed, unless it is retired.
    FleetIndex(std::vector<Snapshot> snapshots, const JudgementSettings& settings, EvidenceRules rules = {});
    FleetIndex(const FleetIndex&) = delete;
    FleetIndex& operator=(const FleetIndex&) = delete;

    [[nodiscard]] const JudgementSettings& settings() const { return settings_; }
    [[nodiscard]] const EvidenceRules& rules() const { return rules_; }
    [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }  ///< In natural order.
    [[nodiscard]] const std::vector<Cohort>& cohorts() const { return cohorts_; }
    [[nodiscard]] const std::vector<MetricGroup>& columns() const { return columns_; }
    [[nodiscard]] const Threshold& cut(const MetricGroup& column) const {
        return cohorts_[column.cohort].cut;
    }
    [[nodiscard]] std::size_t line_count() const { return line_ids_.size(); }
    [[nodiscard]] Time newest() const;
    [[nodiscard]] const Node* find_node(const std::string& name) const;  ///< Null if there is none.

    /// "gpu0", or "gpu0>gpu1" for a result that has a peer.
    [[nodiscard]] const std::string& place_name(std::uint32_t place) const { return place_names_[place]; }
    [[nodiscard]] std::size_t place_count() const { return place_names_.size(); }

    /// Whether this node and the one before have one snapshot each, of the same cohort and layout. Most of
    /// a large fleet is so, and what is worked out for the first of such a run holds for the rest.
    [[nodiscard]] bool is_like_previous(std::uint32_t node) const;

    /// In order of node.
    [[nodiscard]] std::vector<Sample> samples(std::size_t column) const;

    /// The keys of any snapshot that has the cohort and layout of one given at construction; else empty.
    [[nodiscard]] std::span<const Key> keys(const Snapshot& snapshot) const;

    /// The keys of any snapshot that shares its series with those given at construction. Other series have
    /// the line `none`. They may lie in `buffer`.
    [[nodiscard]] std::span<const Key> keys(const Snapshot& snapshot, std::vector<Key>& buffer) const;

    /// Gives back the snapshots. Nothing else may be called afterwards.
    [[nodiscard]] std::vector<Snapshot> release() && { return std::move(snapshots_); }

    /// Calls `visit(snapshot, index, key)` for each latest `ok` result of the node's present parts, newest
    /// first. `Ages::any` visits the stale ones too.
    template <typename Visit>
    void for_each_current(const Node& node, Visit visit, Ages ages = Ages::fresh) const {
        const std::span<const Snapshot> snapshots = ages == Ages::fresh ? node.snapshots : node.with_stale;
        std::vector<bool> seen(snapshots.size() > 1 ? line_count() : 0);
        for (const std::uint32_t line : node.void_lines) seen[line] = true;
        std::map<std::string, std::string> present_parts;
        for (const Snapshot& snapshot : snapshots) {
            const std::vector<std::string> replaced = replaced_devices(snapshot, present_parts);
            const std::span<const Key> all = keys(snapshot);
            for (std::uint32_t index = 0; index < all.size(); ++index) {
                if (all[index].column == none) continue;
                if (!seen.empty() && seen[all[index].line]) continue;
                if (!seen.empty()) seen[all[index].line] = true;
                if (replaced.empty() || !is_among(snapshot.series(index), replaced))
                    visit(snapshot, index, all[index]);
            }
        }
    }

private:
    /// A result of the first node of a run of like nodes. It stands for the same result of each of them.
    struct Entry {
        std::uint32_t snapshot;
        std::uint32_t index;
    };

    /// What `samples` needs of a snapshot, packed so that it stays in cache.
    struct Source {
        const double* medians = nullptr;
        const Key* keys = nullptr;
        std::uint32_t node = 0;
        std::uint32_t like_nodes = 1;  ///< In the run that starts here. Their snapshots follow this one.
    };

    static std::vector<std::string> replaced_devices(const Snapshot& snapshot,
                                                     std::map<std::string, std::string>& present);
    static bool is_among(const Series& series, const std::vector<std::string>& devices);

    void list_nodes(std::vector<NodeResults> evidence);
    void assign_keys();
    void find_left_out(Node& node);
    void fill_columns();

    JudgementSettings settings_;
    EvidenceRules rules_;
    std::vector<Snapshot> snapshots_;
    std::vector<Source> sources_;
    std::vector<Node> nodes_;
    std::vector<Cohort> cohorts_;
    std::vector<MetricGroup> columns_;
    std::vector<std::vector<Entry>> entries_;
    std::vector<std::string> place_names_;
    std::unordered_map<std::string, std::uint32_t> line_ids_;
    std::map<std::string, std::map<const Layout*, std::vector<Key>>> keys_;
    std::map<std::string, std::unordered_map<const Series*, Key>> keys_of_series_;  // by cohort
};

}  // namespace fleetvet::validator
