#pragma once

// Parts that no clean run makes fit again, wherever they are now.

#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// "gave a wrong result in gpu-gemm", "has fallen off the bus 2 times".
[[nodiscard]] std::string mark_phrase(const PartMark& mark);

/// Gives each node that has a marked part a finding of it in `by_node`. Where the result that marked it still
/// stands, that is the finding.
void add_marked_parts(const FleetIndex& fleet, std::vector<std::vector<Finding>>& by_node);

}  // namespace fleetvet::validator
