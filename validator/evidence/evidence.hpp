#pragma once

// The step between the store and the detectors: which stored results count as evidence.
// docs/how-it-works/verdicts.md gives the rule.

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planning/suites_in_force.hpp"
#include "core/results/part_fault.hpp"
#include "core/results/snapshot.hpp"
#include "core/verdicts/criteria.hpp"
#include "core/verdicts/roster.hpp"
#include "core/verdicts/validator_options.hpp"

namespace fleetvet::validator {

/// By default, results of any time count.
struct EvidenceRules {
    Time now = Time::max();
    std::optional<Duration> max_age;
    bool is_archive = false;   ///< Ages count from each cohort's newest result, not from `now`.
    Time since = Time::min();  ///< What is older does not count at all, not even as a stale defect.
    SuitesInForce suites;
    Roster roster;
    std::vector<PartMark> marks;
    std::set<std::string> between_nodes;  ///< Benchmarks whose results are judged apart, as scans are.

    bool screens_values = true;  ///< False for a caller that wants values as they were reported.

    /// Whether the metric's healthy values are known to lie well above 0. May be empty.
    std::function<bool(const Criterion& names)> is_positive;

    [[nodiscard]] bool is_future(Time time) const { return time - max_clock_skew > now; }

    /// The time of the oldest result that is fresh, beside others of which the newest is from `newest`.
    [[nodiscard]] Time fresh_since(Time newest) const;

    /// `oldest` is from `fresh_since`. An archive may have no times at all.
    [[nodiscard]] bool is_fresh(Time time, Time oldest) const {
        return time >= oldest || (time == unknown_time && is_archive && since <= unknown_time);
    }

    /// Whether the snapshot is from before the benchmark left its node's suites.
    [[nodiscard]] bool has_left_suite(const Snapshot& snapshot, const std::string& benchmark) const;
};

/// For `EvidenceRules::is_positive`, by the metric's criterion, which may be null.
[[nodiscard]] bool is_positive(const Criterion* criterion);

/// What one node has to show.
struct NodeResults {
    std::string node;
    std::string cohort;               ///< That of its newest result.
    std::vector<Snapshot> snapshots;  ///< Newest first, but the fresh ones before the stale.
    std::size_t fresh = 0;
    std::vector<std::pair<std::string, Time>> future;  ///< Benchmarks that it has only future results of.
};

/// Leaves out retired nodes, results from the future, and those of benchmarks that have left the suite. An
/// impossible value becomes an outcome of `error`, and each slot keeps one kind of id. The nodes are in
/// natural order.
[[nodiscard]] std::vector<NodeResults> gather_evidence(std::vector<Snapshot> snapshots,
                                                       const JudgementSettings& settings,
                                                       const EvidenceRules& rules);

}  // namespace fleetvet::validator
