#pragma once

// The watches of GPUs and of the node hold their own counters against limits, on the node, where the length
// of the run is known.

#include <vector>

#include "core/verdicts/criteria.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Such a count is not compared with the fleet's.
[[nodiscard]] bool is_judged_on_node(const Criterion& column);

/// Each reading of the kernel log covers the whole boot. So it replaces the one before, whichever parts it
/// names, and to find a line again confirms nothing.
[[nodiscard]] bool reads_whole_log(std::string_view benchmark);

/// Whether `later` has a new reading of `benchmark`. A result with no time sorts first, so among such only
/// the order of storing tells.
[[nodiscard]] bool reads_again(const Snapshot& later, const Snapshot& earlier, const std::string& benchmark);

/// A suspect finding for each `ok` record with a `fault` in the latest reading of its benchmark.
[[nodiscard]] std::vector<Finding> health_warnings(std::span<const Snapshot> snapshots);

}  // namespace fleetvet::validator
