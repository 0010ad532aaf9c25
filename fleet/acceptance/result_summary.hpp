#pragma once

// What the nodes of a delivery measured over all rounds, beside the spec and each other.

#include <vector>

#include "core/verdicts/acceptance.hpp"
#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

/// Gives the `acceptance`, which has its nodes and their verdicts, the results that were stored after
/// `snapshot_before`. Adds a finding where a device's median misses the spec, where a line of the spec was
/// not measured in every whole round, and where a part was changed. It reads one node's results at a time.
void summarize_results(FleetView& view, std::int64_t snapshot_before, Acceptance& acceptance);

}  // namespace fleetvet::fleet
