#pragma once

// Who meets whom in a network scan. docs/reference/scan.md describes the modes.

#include <functional>
#include <vector>

#include "core/network/scan.hpp"

namespace fleetvet::selector {

/// Sets of hosts that run at once. No host is in two.
using Round = std::vector<Members>;

/// Rounds are made when they are asked for, since all those of a full scan may not fit in memory.
struct ScanSchedule {
    std::size_t rounds = 0;
    std::function<Round(std::size_t index)> round;
};

/// The same for the same tree. With two hosts or more, each is in some round.
///
/// - full: every pair once, in n - 1 rounds; n if that is odd.
/// - quick: two rounds for each tier that branches. In them all the hosts under a switch meet hosts of its
///   other branches, so that each branch's uplinks carry all of its hosts at once.
/// - groups: one round, of a group for each rack.
[[nodiscard]] ScanSchedule plan_scan(ScanMode mode, const SwitchTree& tree);

/// One round of one group with all hosts. They are in the order of their switches, so that a ring leaves each
/// switch once, and so do the halves of the group.
[[nodiscard]] ScanSchedule plan_collective(const SwitchTree& tree);

}  // namespace fleetvet::selector
