#pragma once

// The threshold and the nightly budget that give a site the most goodput.

#include "selector/simulation/trials.hpp"

namespace fleetvet::selector {

/// Searches on the scenario's seeds, and measures the best setting on as many others, since the best of many
/// looks better than it is. The arguments and the errors are those of `Trials`; it also refuses a single
/// seed.
[[nodiscard]] Recommendation recommend(Scenario scenario, std::span<const TraceJob> jobs,
                                       const IncidentLog* log = nullptr, const OnSeed& on_seed = {});

}  // namespace fleetvet::selector
