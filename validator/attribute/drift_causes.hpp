#pragma once

#include <span>
#include <vector>

#include "core/verdicts/verdict.hpp"

namespace fleetvet::validator {

/// Gives a node's findings of drift their place among its `problems`, which are of its other findings. One
/// that can slow what is slow becomes that problem's likely cause. The rest are problems of their own.
void place_drift(std::span<const Finding> findings, std::vector<Problem>& problems);

}  // namespace fleetvet::validator
