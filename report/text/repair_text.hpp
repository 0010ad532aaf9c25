#pragma once

#include <string>
#include <vector>

#include "core/planning/repair.hpp"
#include "report/json.hpp"

namespace fleetvet::report {

/// Empty if there are none.
[[nodiscard]] std::string format_repairs(const std::vector<Repair>& steps);
[[nodiscard]] std::vector<JsonText> repairs_json(const std::vector<Repair>& steps);

}  // namespace fleetvet::report
