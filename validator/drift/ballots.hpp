#pragma once

// What each node of a cohort has of each setting, from the versions and power limits of its fresh results.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// The value of a variable or a kernel argument that a node does not have.
inline constexpr std::string_view unset_value = "(unset)";

struct Vote {
    std::uint32_t node = 0;
    std::string value;
    const Snapshot* snapshot = nullptr;  ///< The newest that tells.
};

/// One setting of one cohort. A node that does not report it has no vote.
struct Ballot {
    std::string setting;  ///< As in `Consensus`, like the next two.
    std::string device;
    std::string benchmark;
    std::vector<Vote> votes;  ///< In order of node.

    /// The value in any snapshot, such as one of a node's past. Nothing if that does not tell.
    std::function<std::optional<std::string>(const Snapshot&)> value_in;
};

enum class BallotChoice {
    contested,  ///< May leave out those on which all nodes agree, and takes little time if that is all.

    /// Those too, but nothing of the environment: a check is started in another way than a night's jobs are.
    for_policy,
};

/// `expected` names kernel arguments to vote on even if no node has them. The ballots are in
/// order of setting and device, and point into the index.
[[nodiscard]] std::vector<Ballot> ballots_of(const FleetIndex& fleet, std::uint32_t cohort,
                                             BallotChoice choice, std::span<const std::string> expected = {});

}  // namespace fleetvet::validator
