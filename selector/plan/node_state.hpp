#pragma once

// A node as the planners see it, and what the plans for a job and for a night have in common.

#include <span>
#include <string>
#include <vector>

#include "selector/plan/coverage.hpp"
#include "selector/risk/node_features.hpp"

namespace fleetvet::selector {

struct NodeState {
    std::string name;
    double probability = 0;        ///< Of an incident within the job, or for a night within a day.
    std::vector<Time> last_run;    ///< For each benchmark of the coverage; unknown if it never ran.
    BenchmarkSet unsupported = 0;  ///< They find nothing here, and take no time.

    BenchmarkSet due = 0;  ///< Whatever the budget or the risk, and for this reason:
    Why why = Why::skipped;
    std::string reason;
    Time due_since = unknown_time;

    /// Adds to what is due, and keeps the more pressing reason.
    void make_due(BenchmarkSet set, Why cause, std::string text, Time since);

    /// The benchmarks that last ran before `time`, or never.
    [[nodiscard]] BenchmarkSet not_run_since(Time time) const;
};

/// Makes `all` due on a node that has an open incident, or has not run them since its last one ended.
void require_after_incident(NodeState& node, const NodeFeatures& past, BenchmarkSet all);

/// The expected number of incidents that gives this chance of at least one. Unlike chances, they add up.
[[nodiscard]] double hazard_of(double probability);
[[nodiscard]] double probability_of(double hazard);

/// "0.42%", "31%".
[[nodiscard]] std::string format_chance(double probability);

/// The node time of running `set` there.
[[nodiscard]] Duration visit_cost(const Coverage& coverage, const NodeState& node, BenchmarkSet set,
                                  const PlanSettings& settings);

/// One more benchmark on a node.
struct Purchase {
    std::size_t benchmark = 0;
    double gain = 0;  ///< Its stake, times the coverage that it adds to those before it.
};

/// The benchmarks of `open` on top of `done`, each time the one that gains the most a second. `stakes` has
/// what each would gain if it found every defect. It ends where the best gains less than `min_gain_per_day`
/// of its own time.
[[nodiscard]] std::vector<Purchase> by_gain_for_time(const Coverage& coverage, BenchmarkSet done,
                                                     BenchmarkSet open, std::span<const double> stakes,
                                                     double min_gain_per_day = 0);

/// What a planner has decided for one node.
struct Visit {
    BenchmarkSet set = 0;
    Why why = Why::skipped;

    /// Keeps the more pressing reason.
    void add(BenchmarkSet more, Why cause);
};

/// What no budget or threshold overrides: all that is due, or last ran before `oldest`.
[[nodiscard]] Visit required_visit(const NodeState& node, Time oldest);

/// Puts the visits, one for each node, into words and totals.
[[nodiscard]] Plan describe_visits(const Coverage& coverage, std::span<const NodeState> nodes,
                                   std::span<const Visit> visits, const PlanSettings& settings, Time now);

}  // namespace fleetvet::selector
