#pragma once

// Whose fault a slow result is: the node's, or that of a slot, a version, a store, a rack or the cohort.

#include <span>
#include <vector>

#include "validator/attribute/common_cause.hpp"
#include "validator/detect/presence.hpp"
#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// Before the verdicts: takes from `nodes` what a slot, a rollout or the cohort is to blame for, and notes
/// that in `states`, by column, or in the findings that it returns.
[[nodiscard]] std::vector<FleetFinding> excuse_shared(const FleetIndex& fleet,
                                                      const BenchmarkPresence& benchmark_presence,
                                                      Time accepted_at, std::span<MetricState> states,
                                                      std::span<NodeEvidence> nodes);

/// After the verdicts of all nodes: names the stores, racks, versions and cohorts that account for them.
void name_shared_causes(const FleetIndex& fleet, std::span<const MetricState> states,
                        const Topology& topology, Judgement& judgement);

}  // namespace fleetvet::validator
