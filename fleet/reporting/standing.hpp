#pragma once

// How the fleet stands, as `status` tells it.

#include <map>
#include <string>
#include <vector>

#include "core/planning/repair.hpp"
#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

/// The findings of the fleet that count in the exit status, such as a bad uplink. They are those that the
/// last night stored, unless anything has changed since.
[[nodiscard]] std::vector<FleetFinding> shared_faults(history::Store& store, const JudgeOptions& assessment);

/// The steps that have been made under the holds that stand: by node, oldest first.
[[nodiscard]] std::map<std::string, std::vector<Repair>> repairs_of_holds(history::Store& store);

}  // namespace fleetvet::fleet
