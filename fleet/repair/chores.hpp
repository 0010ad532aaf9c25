#pragma once

// Having agents inspect their nodes, reset their GPUs or take a passive reading, through a launcher.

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
    std::optional<std::vector<Record>> reading;  ///< Of `Chore::read`, in place of `found`.
    std::string trouble;                         ///< Why nothing was found.
    bool is_too_old = false;                     ///< The agent knows no chores.
};

/// Runs the chore on each of `nodes`, with its GPUs, as many at once as the campaign allows. `timeout` is
/// that of one GPU's reset, or the length of a reading. After an interruption, nodes may be missing from the
/// result.
[[nodiscard]] std::map<std::string, ChoreResult> run_chore(
    Launcher& launcher, const RunSpec& run_spec, const std::string& store_id, agent::Chore chore,
    const std::map<std::string, std::vector<RepairTarget>>& nodes, Duration timeout);

}  // namespace fleetvet::fleet
