#pragma once

// Stages that the table does not name, and that run the same operations as the others.

#include <optional>
#include <span>
#include <vector>

#include "validator/triage/peer_groups.hpp"

namespace fleetvet::validator {

/// Members that lie as a pipeline's first or last stage does, and whose work takes another time.
struct StagePattern {
    std::vector<bool> members;
    double excess = 0;  ///< The logarithm of their time over the others'.

    /// Their operations are all longer, but in other proportions. A slow device stretches them alike.
    bool has_other_mix = false;
};

/// Tries the first and the last of 2 to 64 equal blocks, and every such nth rank. `work` is not empty, and is
/// regular in the group.
[[nodiscard]] std::optional<StagePattern> find_stage_pattern(std::span<const GroupOp* const> work);

}  // namespace fleetvet::validator
