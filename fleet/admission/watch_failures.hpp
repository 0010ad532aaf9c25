#pragma once

// What the failures that `watch` has seen mean for the cached verdict, and for a hold.

#include <string_view>
#include <vector>

#include "agent/state/watch_state.hpp"
#include "core/verdicts/verdict.hpp"
#include "fleet/launchers/hold_limits.hpp"
#include "fleet/policy/policy.hpp"

namespace fleetvet::fleet {

/// A switch, a rack's power or cooling, or a service can give such a fault to many nodes at once, and it
/// passes when they come back.
[[nodiscard]] bool may_be_shared(std::string_view monitor, FaultKind fault);

/// Whether the policy lays such a fault to a test that is broken on most of the cohort. As in a night, it
/// never does so for what `validator::is_fault_of_part` takes.
[[nodiscard]] bool blames_test(const Policy& policy, const std::string& cohort, const std::string& benchmark,
                               std::string_view metric, FaultKind fault);

/// Adds the defects among `findings`, which a reading at `now` has given from `records`. An earlier failure
/// stays, and is no longer current if its source was read.
void note_failures(agent::WatchState& state, const std::vector<Finding>& findings,
                   const std::vector<Record>& records, Time now);

[[nodiscard]] HoldAdvice hold_advice(const agent::WatchFailure& failure, Duration shared_wait, Time now);

[[nodiscard]] Finding finding_of(const agent::WatchFailure& failure);

}  // namespace fleetvet::fleet
