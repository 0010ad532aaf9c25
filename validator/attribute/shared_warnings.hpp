#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// The warnings that are no node's own: that a shared filesystem is full, and those about a node's
/// surroundings which most of the nodes that were measured with it give in the same words.
class SharedWarnings {
public:
    /// A metric, and one of the troubles that its warning lists.
    using Trouble = std::pair<std::string, std::string>;

    explicit SharedWarnings(const FleetIndex& fleet);

    /// A suspect finding for each of the node's standing warnings, less the troubles that are not its own.
    [[nodiscard]] std::vector<Finding> own_findings(const FleetIndex& fleet, std::uint32_t node) const;

    std::vector<FleetFinding> findings;

private:
    std::set<std::pair<std::uint32_t, Trouble>> excused_;  // with the node
};

}  // namespace fleetvet::validator
