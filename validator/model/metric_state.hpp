#pragma once

// What the stages of `judge` hand to each other.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <optional>
#include <vector>

#include "core/results/monitors.hpp"
#include "core/verdicts/criteria.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// How a whole column has moved.
struct Change {
    double gain = 0;  ///< In levels; negative is worse.
    std::optional<Time> since;
    std::int64_t from_version = 0;  ///< The criteria that it is measured from; 0 if from the stored results.
    Versions versions_before;       ///< What most nodes ran, where the results tell.

    /// What most nodes show. For any but `slow`, or with a `place`, the cohort's median may not have moved.
    Symptom symptom = Symptom::slow;
    std::string place;  ///< Set if only the device in this place has moved.
};

/// One column as it is now.
struct MetricState {
    const Criterion* criterion = nullptr;
    Scale scale;
    RobustFit level;       ///< The criterion's, moved to where most of the cohort is now.
    RobustFit slower;      ///< Set if the cohort is split.
    double tolerance = 0;  ///< Of one result against the fleet.
    std::optional<Sensitivity> sensitivity;
    std::optional<Change> change;
    Versions versions;                         ///< What most nodes run. Set with `change`.
    std::vector<std::uint32_t> slower_nodes;   ///< Of a split.
    std::vector<std::uint32_t> lagging_nodes;  ///< Nodes that a gain of the cohort has not reached.
    std::vector<std::uint32_t> faster_nodes;   ///< A minority that is far ahead of the rest.
    double lead = 0;                           ///< Theirs, in levels.

    double too_good = HUGE_VAL;  ///< See `impossibly_good`.

    /// Owns `criterion` where the stored one would blame most of the cohort, and one was fitted in its place.
    std::shared_ptr<const Criterion> refitted;

    std::vector<double> offsets;  ///< The criterion's, by place; empty if it has none.

    /// The level of a healthy device in the sample's place.
    [[nodiscard]] double expected_level(const Sample& sample) const {
        return level.center + (offsets.empty() ? 0 : offsets[sample.place]);
    }
};

/// A bad finding that the node's past has yet to confirm or excuse.
struct Candidate {
    Finding finding;
    std::uint32_t column = 0;
    Sample sample;
    double gap = 0;                              ///< The result's level less its reference.
    double tolerance = 0;                        ///< How far below the reference a finding begins.
    std::shared_ptr<const Criterion> criterion;  ///< The one that a stutter or sag was found with.
    bool needs_repeat = false;                   ///< It is no finding unless it is confirmed.
    bool defective_if_confirmed = false;
    Time onset = sample.snapshot->time;  ///< Of the first result that is known to show it.

    /// Whether it is about the sample's median.
    [[nodiscard]] bool is_of_level() const {
        return finding.symptom == Symptom::slow || finding.symptom == Symptom::step ||
               finding.symptom == Symptom::decline;
    }
};

/// A node's results in a column that no peer could vouch for.
struct NoReference {
    /// `no_past` is no gap: the result passes for now, and a past of its own would test it more sharply.
    enum class Reason { no_peers, no_criterion, split, too_good, no_past, not_in_policy };
    std::uint32_t node = 0;
    std::uint32_t column = 0;
    Reason reason = Reason::no_peers;
};

/// What the comparisons have found of one node.
struct NodeEvidence {
    std::vector<Candidate> candidates;
    std::vector<NoReference> uncompared;
    std::vector<std::string> dips;
    bool has_past = false;  ///< Some speed of its was held against earlier results.
};

/// Whether the column says what a node has, rather than how fast it is.
[[nodiscard]] inline bool counts_parts(const Criterion& column) {
    return column.unit == "GPUs" || column.unit == "lanes" || column.unit == "generation" ||
           column.unit == "links" || is_node_health(column.benchmark);
}

[[nodiscard]] inline bool is_speed(const Criterion& column, const Scale& scale) {
    return scale.kind != Scale::Kind::counter && !counts_parts(column) && !is_monitor(column.benchmark);
}

/// The level beyond which a speed is no measurement: ten times the best that its cohort has been.
[[nodiscard]] inline double impossibly_good(const Criterion& criterion) {
    constexpr double max_tolerance = 0.5;  // a metric that varies more may leap
    const bool is_bounded = criterion.scale.kind == Scale::Kind::ratio &&
                            criterion.tolerance < max_tolerance && is_speed(criterion, criterion.scale);
    return is_bounded ? std::max(criterion.level.center, criterion.best_level) + std::numbers::ln10
                      : HUGE_VAL;
}

/// A fall of this many levels, to 72% of the speed, is a defect at first sight.
inline constexpr double gross_fall = 0.33;

/// `defective` if a level that is `gap` from its reference is worse by more than 1 - alpha, else `suspect`.
[[nodiscard]] inline Verdict severity_of(double gap, double alpha) {
    constexpr double rounding_error = 1e-9;
    return std::exp(gap) < alpha - rounding_error ? Verdict::defective : Verdict::suspect;
}

}  // namespace fleetvet::validator
