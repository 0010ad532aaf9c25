#pragma once

// Drift by consensus: the settings and versions in which a node differs from its cohort. See
// docs/how-it-works/drift.md.

#include <span>
#include <vector>

#include "core/verdicts/drift.hpp"
#include "validator/index/fleet_index.hpp"
#include "validator/model/device_series.hpp"

namespace fleetvet::validator {

struct Drift {
    std::vector<std::vector<Finding>> by_node;  ///< As in the index. No waiver has been applied to them.
    std::vector<FleetFinding> rollouts;         ///< At most one for each cohort, without the waived nodes.
};

[[nodiscard]] Drift find_drift(const FleetIndex& fleet, const PastSource& past);

/// What each cohort agrees on, but for the environment of its benchmarks.
[[nodiscard]] std::vector<Consensus> find_consensus(const FleetIndex& fleet, const PastSource& past);

/// Where the only node of `alone` differs from what its cohort agreed on.
[[nodiscard]] std::vector<Finding> drift_from(std::span<const Consensus> agreed, const FleetIndex& alone);

}  // namespace fleetvet::validator
