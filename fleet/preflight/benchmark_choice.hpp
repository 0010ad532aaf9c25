#pragma once

// The selector, fed from a policy or from the prior.

#include <map>
#include <string>
#include <vector>

#include "fleet/preflight/preflight.hpp"

namespace fleetvet::fleet {

/// A node's chance of an incident within a day, by the policy. One that it does not know has the fleet's
/// mean, and with no policy all have 0.
[[nodiscard]] std::vector<double> risks_of(const PreflightJob& job, const std::vector<std::string>& nodes);

/// How long the nights take over each of the job's benchmarks that they run alike and have timed.
[[nodiscard]] std::map<std::string, Duration> usual_durations(const PreflightJob& job);

/// The benchmarks of the job's suite to run on `nodes` in `time`, in that order and all in one phase.
[[nodiscard]] agent::Suite suite_within(const PreflightJob& job, const std::vector<std::string>& nodes,
                                        Duration time);

}  // namespace fleetvet::fleet
