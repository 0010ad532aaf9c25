#pragma once

// A node that cordons itself, for what `watch` has found. It sees no store, so it tells the other nodes by a
// condition and counts theirs. It writes before it counts, so of many that fail at once the last sees all.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fleet/launchers/hold_limits.hpp"
#include "fleet/launchers/kubernetes/api.hpp"

namespace fleetvet::fleet::kubernetes {

/// Why a node that has announced its failure may not be held, if it may not. `fleet` has it too.
/// As in a night, if too many want a hold, none gets it.
[[nodiscard]] std::optional<std::string> cordon_obstacle(const std::vector<Node>& fleet, HoldAdvice advice,
                                                         const QuarantineLimits& limits, Time now);

struct OwnFailure {
    std::string node;
    HoldAdvice advice = HoldAdvice::no;
    std::string reason;  ///< As for `Drainer::hold`.
};

/// Announces the failure, cordons the node, or takes the announcement back, and says what it did. It never
/// lifts a cordon. `selector` picks the fleet. `folder` is the node's own, where it notes what it has
/// announced, so that a sound node asks the API server nothing. Throws `Error`.
[[nodiscard]] std::string cordon_own_node(const OwnFailure& failure, const std::string& selector,
                                          const std::filesystem::path& folder, const EngineSettings& engines,
                                          const QuarantineLimits& limits, bool act);

}  // namespace fleetvet::fleet::kubernetes
