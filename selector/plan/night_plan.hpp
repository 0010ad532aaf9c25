#pragma once

// How a night's budget is spent.

#include <cstdint>
#include <span>

#include "selector/plan/node_state.hpp"

namespace fleetvet::selector {

/// Spends the budget in this order:
/// 1. What is due, and what would pass the age limit before the next night, even if that takes more.
/// 2. Whole suites on nodes drawn by `seed`, for the random share.
/// 3. The oldest results, as many as keep any later night from having more of them to renew.
/// 4. Whatever finds the most expected defects a second.
/// With no budget, every node runs the whole suite.
[[nodiscard]] std::vector<Visit> choose_for_night(const Coverage& coverage, std::span<const NodeState> nodes,
                                                  const PlanSettings& settings, Time now, std::uint64_t seed);

/// The same with its reasons.
[[nodiscard]] NightPlan plan_night(const Coverage& coverage, std::span<const NodeState> nodes,
                                   const PlanSettings& settings, Time now, std::uint64_t seed);

}  // namespace fleetvet::selector
