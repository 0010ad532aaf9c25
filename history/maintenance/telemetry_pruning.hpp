#pragma once

#include "history/maintenance/pruning.hpp"

namespace fleetvet::history {

/// Deletes the whole days that pass the filter, but not a held node's, nor those that a judgement reads.
/// Returns how many days of one device that is. Call it inside a `Transaction`.
std::size_t prune_telemetry(Store& store, const Pruning& pruning);

}  // namespace fleetvet::history
