#pragma once

// Plans, for people and with --json.

#include <string>

#include "core/planning/plan.hpp"
#include "report/json.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::report {

/// Nodes are grouped by why they run, unless the style is for everything.
[[nodiscard]] std::string format_plan(const NightPlan& plan, const TextStyle& style);
[[nodiscard]] std::string format_plan(const JobPlan& plan, const TextStyle& style);

/// For the summary of a night that had a budget: who was not measured, or only in part.
[[nodiscard]] std::string format_skipped(const NightPlan& plan);

[[nodiscard]] JsonText to_json(const NightPlan& plan);
[[nodiscard]] JsonText to_json(const JobPlan& plan);

}  // namespace fleetvet::report
