#pragma once

// Faults that most of the nodes which were measured together have, and which are therefore no node's own.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/planning/suites_in_force.hpp"

namespace fleetvet::validator {

/// Fewer nodes may have the same fault by chance.
inline constexpr std::size_t min_sharing_nodes = 3;

/// Whether a server, a feed or the way that the nodes are built can give all of them this trouble of
/// `node-health`. Errors of a node's own memory, CPUs, bus and drives are its own however many have them.
[[nodiscard]] bool may_be_of_surroundings(std::string_view metric);

/// A node's latest result of something, as a vote on whether a fault is shared.
struct Witness {
    std::uint32_t node = 0;
    Time measured = unknown_time;
    std::optional<Time> onset;  ///< The first result that showed the fault, if the node has it.
};

struct SharedFault {
    std::vector<std::uint32_t> nodes;

    /// Those that were measured with them, and had it before too. What they show now proves nothing new.
    std::vector<std::uint32_t> earlier_nodes;

    std::size_t of = 0;  ///< How many were measured with them or since.
    Time since = unknown_time;

    /// Two that were measured alone cannot show the fault to be the test's, but cannot be held for it either.
    [[nodiscard]] bool is_proven() const { return nodes.size() >= min_sharing_nodes; }
};

/// Looks for a round since which most of the nodes that were measured have newly shown the fault. Nodes that
/// had it before have no vote, so a retest of known faults does not excuse them. Nodes keep their order.
[[nodiscard]] std::optional<SharedFault> find_shared_fault(std::span<const Witness> witnesses,
                                                           const SuitesInForce& suites);

}  // namespace fleetvet::validator
