#pragma once

// How grave a finding of `node-health` is, and what to do about it. docs/how-it-works/health-readings.md
// has the reasons.

#include "core/verdicts/verdict.hpp"
#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// A node that has less memory, fewer fans or fewer lanes than its cohort may have been built so, and is only
/// suspect. It stays defective if it has lost them. Other candidates are left as they are.
void weigh_missing_parts(Candidate& candidate);

/// The cause and the cure of a finding of `node-health`, with no members yet.
[[nodiscard]] Problem explain_node_fault(const Finding& finding);

}  // namespace fleetvet::validator
