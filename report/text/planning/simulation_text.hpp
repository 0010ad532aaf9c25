#pragma once

#include <string>

#include "core/planning/policy_comparison.hpp"

namespace fleetvet::report {

[[nodiscard]] std::string format_simulation(const PolicyComparison& comparison);
[[nodiscard]] std::string format_recommendation(const Recommendation& recommendation);

}  // namespace fleetvet::report
