#pragma once

// Waiting that an operation's name does not give away.

#include <cstdint>
#include <set>
#include <span>
#include <utility>

#include "validator/triage/peer_groups.hpp"

namespace fleetvet::validator {

struct HiddenWaits {
    std::set<std::uint32_t> ops;
    std::set<std::pair<std::uint32_t, std::uint32_t>> undecided;  ///< One of each pair is waiting.
};

/// Ranks end a step together. So where one is long in an operation and short by about as much in another, one
/// of the two is waiting. It is, by the first of these that applies: the one in which most ranks are long;
/// the one that is less surely work by its name; the one that makes up for a rank's other from step to step;
/// the one that differs by the far larger factor.
[[nodiscard]] HiddenWaits find_hidden_waits(std::span<const PeerGroup> groups, std::span<const OpKind> kinds);

}  // namespace fleetvet::validator
