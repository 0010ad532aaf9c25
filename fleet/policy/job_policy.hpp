#pragma once

// The part of a policy file by which a node decides, alone, how much to validate before a job.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/analysis/planning.hpp"

namespace fleetvet::fleet {

struct JobPolicy {
    struct Node {
        /// The cumulative hazard from the policy's making to 1, 2, 4, … hours later.
        std::vector<double> hazards;
        Time measured = unknown_time;  ///< The oldest of its benchmarks' latest results.
        std::vector<std::string> unsupported;

        /// For each benchmark, the whole hours from `measured` to its latest result. None if they are all 0.
        std::vector<std::uint32_t> hours_later;

        std::string due;  ///< Why it needs the full suite; empty if it does not.
        Time due_since = unknown_time;
        bool defective = false;  ///< Then no pass on the node itself ends that.
    };

    PlanSettings settings;  ///< Of which those travel that bear on a job.
    selector::Coverage coverage;
    std::map<std::string, Node> nodes;

    /// The chance of an incident within `duration`, from `age` after the policy's making.
    [[nodiscard]] static double probability(const Node& node, Duration age, Duration duration);
};

/// Of the nodes that have results.
[[nodiscard]] JobPolicy make_job_policy(history::Store& store, PlanRequest request, Time now);

/// Reading throws for what is damaged.
[[nodiscard]] std::string job_policy_to_json(const JobPolicy& policy);
[[nodiscard]] JobPolicy parse_job_policy(std::string_view text);

}  // namespace fleetvet::fleet
