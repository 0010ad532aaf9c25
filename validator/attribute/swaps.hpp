#pragma once

// After a swap of parts: whether a fault followed the part, or stayed with the slot.

#include <optional>
#include <span>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Whether `device` has in `snapshot` the fault that `finding` tells of. Nothing if the snapshot did not
/// measure it. A failure is the same if its benchmark or its kind is, and a slowness if it is over half as
/// large.
[[nodiscard]] std::optional<bool> shows_fault(const Finding& finding, const Snapshot& snapshot,
                                              const std::string& device);

/// Sets `swap` in each bad finding whose fault its part had in another slot, or its slot with another part,
/// and diagnoses that node anew. `nodes` are in the fleet's order.
void explain_swaps(const FleetIndex& fleet, std::span<NodeVerdict> nodes);

}  // namespace fleetvet::validator
