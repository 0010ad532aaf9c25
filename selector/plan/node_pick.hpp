#pragma once

// Which of the fit nodes a job should take.

#include <cstddef>
#include <set>
#include <span>

#include "core/network/switch_tree.hpp"

namespace fleetvet::selector {

struct PickCandidate {
    bool in_doubt = false;  ///< It is not blamed, but there is reason to expect that it slows the job.
    double penalty = 0;     ///< The share of its work that it is expected to lose. Negative for a fast one.
};

/// `count` hosts of `tree`, in order of id; or all, if it has no more. `hosts` has one entry for each.
///
/// The choice is the exact best by these, in turn: the fewest hosts in doubt and `slow_uplinks` that the job
/// would cross; the fewest switches between its hosts; the least penalty. A host that the topology lacks
/// counts as under a switch of its own. The time is that of the hosts times `count`.
[[nodiscard]] Members pick_hosts(const SwitchTree& tree, std::span<const PickCandidate> hosts,
                                 const std::set<SwitchId>& slow_uplinks, std::size_t count);

}  // namespace fleetvet::selector
