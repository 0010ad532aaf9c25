#pragma once

// GPUs that only external commands can measure. No benchmark of ours fails for want of them, so whether any
// did measure them has to be asked.

#include <optional>
#include <span>

#include "core/results/snapshot.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::validator {

/// An inconclusive finding, of no benchmark, if the node has such GPUs and one of them has no result of
/// speed. `snapshots` are one node's, newest first.
[[nodiscard]] std::optional<Finding> unmeasured_gpus(std::span<const Snapshot> snapshots);

[[nodiscard]] bool is_of_unmeasured_gpus(const Finding& finding);

}  // namespace fleetvet::validator
