#pragma once

// What to run before a job.

#include <span>
#include <vector>

#include "selector/plan/node_state.hpp"
#include "selector/plan/set_cover.hpp"

namespace fleetvet::selector {

struct JobChoice {
    JobDecision decision = JobDecision::skip;
    BenchmarkSet chosen = 0;    ///< For every node.
    std::vector<Visit> visits;  ///< For each node: `chosen`, what is due there, and what is worth its time.
    bool has_extras = false;    ///< Some benchmark is neither due nor needed for the threshold.
    double probability = 0;
    double remaining = 0;
};

/// A job whose chance of an incident is over the threshold gets the cheapest benchmarks that leave it there,
/// or if none can, the one that finds the most for its time. Passing benchmarks of coverage c is taken to
/// remove that share of each node's findable hazard.
///
/// Each node of such a job then gets the benchmarks that are expected to save the job more node time than
/// they take, the other nodes' wait included. What a benchmark can find has arisen since it last ran there.
/// In any job, a node that would still wait for the others renews its old results.
///
/// `job_nodes` is the job's size, if `nodes` are only some of it and the others are taken to do the same.
[[nodiscard]] JobChoice choose_for_job(const Chooser& chooser, std::span<const NodeState> nodes,
                                       Duration duration, const PlanSettings& settings, Time now,
                                       std::size_t job_nodes = 0);

/// The same with its reasons. For the threshold, it counts on no benchmark that one of the nodes does not
/// support.
[[nodiscard]] JobPlan plan_job(const Coverage& coverage, std::span<const NodeState> nodes, Duration duration,
                               const PlanSettings& settings, Time now, std::size_t job_nodes = 0);

}  // namespace fleetvet::selector
