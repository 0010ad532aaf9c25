#pragma once

#include "fleet/policy/policy.hpp"

namespace fleetvet::fleet {

/// Adds what only the whole fleet shows, and a node needs so as to be judged as the night would judge it:
/// waivers, falls and broken tests that it shares, and what it used to measure. `policy` has its criteria and
/// suites.
void add_fleet_state(FleetView& view, Policy& policy);

}  // namespace fleetvet::fleet
