#pragma once

#include <span>
#include <string>

#include "agent/suite/suite.hpp"
#include "core/planning/suites_in_force.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::fleet {

/// A line for a shell on the node that measures again what `finding` is about, and needs none of the site's
/// files but its own programs. `nights` tell how it ran, and `suites` are those that it may have run by.
/// Empty for another tool's result that was imported.
[[nodiscard]] std::string repeat_command(const Finding& finding, const std::string& node,
                                         const SuitesInForce& nights, std::span<const agent::Suite> suites);

}  // namespace fleetvet::fleet
