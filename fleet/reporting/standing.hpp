#pragma once

// How the fleet stands, as `status` tells it.

#include <map>
#include <string>
#include <vector>

#include "core/planning/repair.hpp"
#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

struct PresentFaults {
    std::vector<FleetFinding> shared;    ///< Those that count in the exit status, such as a bad uplink.
    std::vector<NodeVerdict> defective;  ///< The active nodes that are, held or not.
};

/// From what the last night stored, if that was of the whole fleet and nothing has changed since. Otherwise
/// the fleet is judged.
[[nodiscard]] PresentFaults present_faults(history::Store& store, const JudgeOptions& assessment);

/// The steps that have been made under the holds that stand: by node, oldest first.
[[nodiscard]] std::map<std::string, std::vector<Repair>> repairs_of_holds(history::Store& store);

}  // namespace fleetvet::fleet
