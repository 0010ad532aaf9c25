#pragma once

// From the verdicts of a preflight to the nodes that a job may take, and should.

#include <string>
#include <vector>

#include "fleet/preflight/network_tests.hpp"

namespace fleetvet::fleet {

/// The nodes that are measured, and neither defective nor suspect, by their own results. One that has nothing
/// to be compared with is measured. So is one that lacks only a health reading which no node could take, as
/// where only root may read the kernel's log.
[[nodiscard]] std::vector<std::string> fit_by_themselves(const NodeTests& tests,
                                                         const PolicyOverlay& overlay);

/// The best `count` of `fit`. What is to be said against them goes to `warnings`.
[[nodiscard]] std::vector<std::string> pick_nodes(const PreflightJob& job,
                                                  const std::vector<std::string>& fit, std::size_t count,
                                                  const NodeTests& tests, const NetworkTests& network,
                                                  std::vector<std::string>& warnings);

}  // namespace fleetvet::fleet
