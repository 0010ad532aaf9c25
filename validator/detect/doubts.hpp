#pragma once

// Slow results that are worth a look, but that prove no defect.

#include <span>
#include <vector>

#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// By column, its sweep: three or more metrics of a benchmark whose names differ only in a size, as
/// "allreduce_8MiB_busbw" does from its neighbours. `FleetIndex::none` for the rest.
[[nodiscard]] std::vector<std::uint32_t> find_sweeps(const FleetIndex& fleet);

/// Lowers to suspect those of a node's defects that are one step of a coarse reading, however often that
/// repeats, or the only slow size of a sweep, seen once.
void doubt_defects(const FleetIndex& fleet, std::span<const std::uint32_t> sweeps, std::span<Candidate> node);

}  // namespace fleetvet::validator
