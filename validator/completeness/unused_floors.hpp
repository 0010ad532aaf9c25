#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/verdicts/floor.hpp"
#include "core/verdicts/model_reference.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// A finding for each of the site's own floors and references that applies to no result, naming the result
/// nearest to it.
[[nodiscard]] std::vector<FleetFinding> unused_floors(const FleetIndex& fleet, std::span<const Floor> floors,
                                                      std::span<const ModelReference> references);

/// What such a finding would say of a line of a buyer's spec; nothing if it matches a result.
[[nodiscard]] std::optional<std::string> spec_line_mismatch(const FleetIndex& fleet, const Floor& line);

}  // namespace fleetvet::validator
