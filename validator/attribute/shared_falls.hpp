#pragma once

#include <span>
#include <vector>

#include "validator/detect/presence.hpp"
#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// For a slowness that has reached only the part of a cohort that was measured lately. Marks the candidates
/// of `nodes` that share one. Those that fell from their own past are no longer defects, and become a finding
/// of the fleet.
[[nodiscard]] std::vector<FleetFinding> excuse_shared_falls(const FleetIndex& fleet,
                                                            const BenchmarkPresence& benchmark_presence,
                                                            Time accepted_at, std::span<NodeEvidence> nodes);

}  // namespace fleetvet::validator
