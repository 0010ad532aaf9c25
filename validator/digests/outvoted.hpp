#pragma once

// What becomes of the findings of the vote on digests.

#include <span>
#include <vector>

#include "core/results/snapshot.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::validator {

/// Adds a node's findings of the vote to its others. One whose part a wrong result has marked already only
/// confirms that.
void add_outvoted(std::vector<Finding> outvoted, std::vector<Finding>& findings);

/// The wrong results that the vote has confirmed in `verdict`, as failures of the runs among `snapshots` that
/// they came from. Stored, they mark their parts as any wrong result does.
[[nodiscard]] std::vector<Record> outvoted_results(const NodeVerdict& verdict,
                                                   std::span<const Snapshot> snapshots);

}  // namespace fleetvet::validator
