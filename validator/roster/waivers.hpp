#pragma once

// Where what people have said of nodes meets the verdicts.

#include <vector>

#include "core/verdicts/roster.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Moves the findings that a waiver covers to `waived`. Returns whether there were any.
bool apply_waivers(NodeVerdict& node, const std::vector<Waiver>& waivers);

/// Applies the waivers, notes who is in maintenance, and takes out retired nodes and their switches. It may
/// be called again once findings have been added.
void apply_roster(Judgement& judgement, const FleetIndex& fleet);

}  // namespace fleetvet::validator
