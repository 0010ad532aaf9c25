#pragma once

// What to run on a job's nodes when the clock is the limit. They all run at once, so the time is one node's.

#include <cstddef>
#include <span>
#include <vector>

#include "selector/plan/node_state.hpp"

namespace fleetvet::selector {

/// The benchmarks to run, as indexes in their order. First come those that remove the most of the nodes'
/// hazard within `time`, the best for its time leading, so that a run which is cut short loses the least.
/// A duration that is not `timed` is a guess, so the rest follow too, unless timed ones alone overrun.
/// There is always one.
[[nodiscard]] std::vector<std::size_t> order_within(const Coverage& coverage,
                                                    std::span<const NodeState> nodes, Duration time);

}  // namespace fleetvet::selector
