#pragma once

// How the fleet stands, as `status` tells it.

#include <vector>

#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

/// The findings of the fleet that count in the exit status, such as a bad uplink. They are those that the
/// last night stored, unless anything has changed since.
[[nodiscard]] std::vector<FleetFinding> shared_faults(history::Store& store, const JudgeOptions& assessment);

}  // namespace fleetvet::fleet
