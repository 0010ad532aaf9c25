#pragma once

// From readings of fleetvet-sensors to the records of `node-health`. A reading has a counter's total for each
// module, socket, card or drive. The result has one record for each metric, with no device: the worst part's,
// which its detail names.

#include <vector>

#include "health/gpu_limits.hpp"

namespace fleetvet::health {

/// data/node-limits.yaml.
[[nodiscard]] const std::vector<GpuLimit>& shipped_node_limits();

/// The states of `after`, and the growth of its counters, held against their limits. `before` needs only the
/// counters; where it lacks one, that has not grown. Its failures stand unless `after` has read the same
/// again.
[[nodiscard]] std::vector<Record> node_health_between(
    const std::vector<Record>& before, std::vector<Record> after, Duration elapsed,
    const std::vector<GpuLimit>& limits = shipped_node_limits());

}  // namespace fleetvet::health
