#pragma once

// Having the agents of held nodes inspect them or reset their GPUs, through the night's launcher.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/remote/protocol.hpp"
#include "fleet/controller/controller.hpp"

namespace fleetvet::fleet {

struct ChoreResult {
    std::optional<Inspection> found;
    std::chrono::steady_clock::time_point found_at;
    std::string trouble;      ///< Why nothing was found.
    bool is_too_old = false;  ///< The agent knows no chores.
};

/// Runs the chore on each of `nodes`, with its GPUs, as many at once as the campaign allows. `timeout` is
/// that of one GPU's reset. After an interruption, nodes may be missing from the result.
[[nodiscard]] std::map<std::string, ChoreResult> run_chore(
    Launcher& launcher, const RunSpec& campaign, const std::string& store_id, agent::Chore chore,
    const std::map<std::string, std::vector<RepairTarget>>& nodes, Duration timeout);

}  // namespace fleetvet::fleet
