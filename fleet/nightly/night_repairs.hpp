#pragma once

// The end of a night: repairs and their retests, in turn.

#include <functional>

#include "fleet/nightly/nightly.hpp"

namespace fleetvet::fleet {

/// Measures, holds and releases as a night does, and repairs nothing.
using Retester = std::function<NightReport(const NightlyJob&)>;

/// Goes on until each held node of `report` is released, has its ticket, or must wait for another night, and
/// adds to `report` what happened. Throws `Error` if the engine cannot say whom it holds.
void repair_held_nodes(history::Store& store, Launcher& launcher, const NightlyJob& job,
                       const Retester& retest, NightReport& report);

}  // namespace fleetvet::fleet
