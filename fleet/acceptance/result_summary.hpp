#pragma once

// What the nodes of a delivery measured over all rounds, beside the spec and each other.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/verdicts/acceptance.hpp"
#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

struct ResultSummary {
    /// One `change` for each cohort that has ended slower than it began. The rounds can miss that, since the
    /// past that they go by soon has the new level.
    std::vector<FleetFinding> falls;

    /// By benchmark, the indexes of the nodes whose every device's median is near enough to its
    /// model's reference.
    std::map<std::string, std::set<std::size_t>> meet_reference;
};

/// Gives the `acceptance`, which has its nodes and their verdicts, the results that were stored after
/// `snapshot_before`. Adds a finding where a device's median misses the spec, where a line of the spec was
/// not measured in every whole round, and where a part was changed. It reads one node's results at a time.
[[nodiscard]] ResultSummary summarize_results(FleetView& view, std::int64_t snapshot_before,
                                              Acceptance& acceptance);

}  // namespace fleetvet::fleet
