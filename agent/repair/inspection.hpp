#pragma once

// The node's part in a repair. Both functions take the node's lock, and throw `Error` if they cannot open it.

#include <string>
#include <vector>

#include "core/planning/repair.hpp"

namespace fleetvet::agent {

/// Changes nothing.
[[nodiscard]] Inspection inspect_node(const std::string& node);

/// Resets each of `gpus` with nvidia-smi, unless any of the node's GPUs is in use. The rest of the answer is
/// as of the moment before.
[[nodiscard]] Inspection reset_gpus(const std::string& node, const std::vector<RepairTarget>& gpus,
                                    Duration timeout);

}  // namespace fleetvet::agent
