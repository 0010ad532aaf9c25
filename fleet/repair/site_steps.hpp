#pragma once

// The site's own commands for the steps of a repair.

#include <functional>
#include <string>
#include <vector>

#include "core/planning/repair.hpp"
#include "fleet/settings.hpp"
#include "platform/process.hpp"

namespace fleetvet::fleet {

using CommandRunner =
    std::function<platform::ProcessResult(const platform::Process&, const platform::ProcessListener&)>;

struct CommandOutcome {
    std::string failure;    ///< Empty if it succeeded.
    std::string last_line;  ///< Of its output, such as a ticket's number. Printable.
    bool has_run = false;   ///< It was started, so even a failure may have had an effect.
};

/// Runs the step's command: once for each GPU of a reset, until one fails, and otherwise once. `id` names the
/// hold, for a ticket system to know a repeat by.
[[nodiscard]] CommandOutcome run_site_step(const Repair& step, const std::string& id,
                                           const RepairSettings& settings, const CommandRunner& run);

}  // namespace fleetvet::fleet
