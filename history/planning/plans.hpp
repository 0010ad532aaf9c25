#pragma once

// What the selector has decided, and the latest simulation.

#include <cstdint>
#include <optional>

#include "core/planning/plan.hpp"
#include "core/planning/policy_comparison.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Keeps the plan of the night in hand, so that a resumed night carries out the same. It replaces any other.
void save_night_plan(Store& store, std::int64_t night, const NightPlan& plan);

/// With its time, budget, costs and nodes. Nothing if the night was not planned, or a later one has been.
[[nodiscard]] std::optional<NightPlan> saved_night_plan(Store& store, std::int64_t night);

/// It replaces any other.
void save_comparison(Store& store, const PolicyComparison& comparison);
[[nodiscard]] std::optional<PolicyComparison> latest_comparison(Store& store);

}  // namespace fleetvet::history
