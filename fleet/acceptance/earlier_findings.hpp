#pragma once

// A burn-in compares a delivery only with itself. So a node that was slow, or lacked a device, would pass
// unmended if it were burned in again alone, or with others like it.

#include <span>
#include <vector>

#include "core/verdicts/acceptance.hpp"
#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

/// Adds an inconclusive finding for each such earlier one that this burn-in has not shown to be gone.
/// `members` are one cohort's places among the acceptance's verdicts, and its results are those stored
/// `after` that snapshot.
void doubt_earlier_findings(FleetView& view, std::int64_t after, std::span<const std::size_t> members,
                            Acceptance& acceptance);

}  // namespace fleetvet::fleet
