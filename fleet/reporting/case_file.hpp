#pragma once

#include <span>
#include <string>

#include "agent/suite/suite.hpp"
#include "fleet/analysis/fleet_view.hpp"
#include "validator/analysis/case_file.hpp"

namespace fleetvet::fleet {

/// The case of the node or the part that `name` names, as the store was at `assessment.until`. `suites` are
/// as for `repeat_command`. Throws `Error` if the store knows neither.
[[nodiscard]] validator::CaseFile gather_case(history::Store& store, const std::string& name,
                                              const JudgeOptions& assessment,
                                              std::span<const agent::Suite> suites);

}  // namespace fleetvet::fleet
