#pragma once

#include "core/results/job_timings.hpp"
#include "core/verdicts/triage.hpp"

namespace fleetvet::validator {

/// Names the ranks that take longer than their peers for the same work, or their node if most of its ranks
/// do. A sound job of any size gets a suspect once in a hundred times or fewer. The result depends neither
/// on the unit of time nor on the order of the calls. `Suspect::confirm` is left empty.
[[nodiscard]] Triage find_stragglers(const JobTimings& timings);

}  // namespace fleetvet::validator
