#pragma once

// Having agents inspect their nodes, reset their GPUs or take a passive reading, through a launcher.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/remote/protocol.hpp"
#include "fleet/controller/run_spec.hpp"

namespace fleetvet::fleet {

struct OperationResult {
    std::optional<Inspection> found;
    std::chrono::steady_clock::time_point found_at;
    std::optional<std::vector<Record>> reading;  ///< Of `Operation::read`, in place of `found`.
    std::string trouble;                         ///< Why nothing was found.
    bool is_too_old = false;                     ///< The agent can only measure.
};

/// Runs the operation on each of `nodes`, with its GPUs, as many at once as `run_spec` allows. `timeout` is
/// that of one GPU's reset, or the length of a reading. After an interruption, nodes may be missing from the
/// result.
[[nodiscard]] std::map<std::string, OperationResult> run_operation(
    Launcher& launcher, const RunSpec& run_spec, const std::string& store_id, agent::Operation operation,
    const std::map<std::string, std::vector<RepairTarget>>& nodes, Duration timeout);

}  // namespace fleetvet::fleet
