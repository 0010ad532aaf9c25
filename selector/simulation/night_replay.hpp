#pragma once

// The nightly planner against a log of incidents, with no jobs and no assumed coverage.

#include "core/planning/policy_comparison.hpp"
#include "core/planning/scenario.hpp"
#include "selector/risk/risk_model.hpp"

namespace fleetvet::selector {

/// Each night from the end of the scenario's history to the end of the log, `choose_for_night` gives whole
/// suites to the scenario's share of the nodes, and as many are drawn at random. A findable incident is
/// pre-empted if its node was validated within the scenario's lead before it, or a day if it has none. The
/// log goes on as it did.
[[nodiscard]] NightReplay replay_nights(const Scenario& scenario, const EventHistory& log,
                                        const RiskModel& model);

}  // namespace fleetvet::selector
