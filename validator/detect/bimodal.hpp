#pragma once

// Some benchmarks run at two speeds by nature, with about half of the steps at each. Chance then decides
// on which of them a median falls.

#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// Whether `candidate` only shows such a median on the slower speed: the criterion's own sample has both
/// speeds, and the candidate's fast steps are as fast as they should be.
[[nodiscard]] bool is_bimodal_artifact(const MetricState& state, const Candidate& candidate);

}  // namespace fleetvet::validator
