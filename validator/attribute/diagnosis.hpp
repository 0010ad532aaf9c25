#pragma once

#include <span>
#include <vector>

#include "core/verdicts/verdict.hpp"

namespace fleetvet::validator {

/// Groups one node's bad findings, which are worst first, by the part that they point at, and names
/// the likely cause and the next step for each. Devices with the same cause are one problem.
[[nodiscard]] std::vector<Problem> diagnose(std::span<const Finding> findings);

/// Sets the node's order of findings, verdict and problems anew, after findings have been added or changed.
/// Drift comes last, so the first finding is always the reason for the verdict.
void reconsider(NodeVerdict& node);

}  // namespace fleetvet::validator
