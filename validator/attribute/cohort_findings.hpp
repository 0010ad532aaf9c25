#pragma once

// What is said of a cohort rather than of a node.

#include <span>
#include <string_view>
#include <vector>

#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// Two healthy devices differ by as much as a defect does, so only large faults show.
[[nodiscard]] bool is_too_noisy(const Criterion& criterion, double alpha);

/// How far the column lies below the best that its criterion has been, or else above that criterion.
[[nodiscard]] std::optional<Change> change_from_criteria(const MetricState& state, const Threshold& cut);

/// Begins the last sentence of a finding of a fleet-wide change, which does not apply to a delivery.
inline constexpr std::string_view nobody_is_blamed = ". No node is blamed for that";

/// At most one finding of each kind for each cohort. `states` has one for each column.
[[nodiscard]] std::vector<FleetFinding> cohort_findings(const FleetIndex& fleet,
                                                        std::span<const MetricState> states);

}  // namespace fleetvet::validator
