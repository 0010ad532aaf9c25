#pragma once

// From the rounds of a burn-in to who is certified.

#include "core/verdicts/acceptance.hpp"
#include "fleet/acceptance/round_tally.hpp"
#include "fleet/analysis/fleet_view.hpp"
#include "history/ledger/acceptances.hpp"

namespace fleetvet::fleet {

/// Gives the `acceptance`, which has its spec and times, its verdicts, nodes, results and versions, and what
/// the nodes could not test. `view` is of the delivery.
void certify(FleetView& view, const history::AcceptanceRow& row, const RoundTally& tally,
             Acceptance& acceptance);

}  // namespace fleetvet::fleet
