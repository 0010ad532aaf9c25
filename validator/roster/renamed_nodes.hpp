#pragma once

#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// The nodes whose GPUs were last seen under another name that has since been silent.
[[nodiscard]] std::vector<FleetFinding> find_renamed_nodes(const FleetIndex& fleet);

}  // namespace fleetvet::validator
