#pragma once

// All the policies, over all the seeds.

#include "selector/simulation/trials.hpp"

namespace fleetvet::selector {

/// The arguments and the errors are those of `Trials`.
[[nodiscard]] PolicyComparison compare_policies(Scenario scenario, std::span<const TraceJob> jobs,
                                                const IncidentLog* log = nullptr, const OnSeed& on_seed = {});

}  // namespace fleetvet::selector
