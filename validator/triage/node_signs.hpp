#pragma once

// What one passive reading of each of a job's nodes has against them.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::validator {

/// By node. Counters have their growth over the reading, and the gauges of load several values.
using NodeReadings = std::map<std::string, std::vector<Record>>;

/// One piece of evidence against a node.
struct NodeSign {
    enum class Weight {
        remark,  ///< It does not slow a job by itself, so it only adds to other evidence.
        slows,
        failure,
    };

    std::string node;
    std::string kind;  ///< The same for the same trouble on any node, such as a metric's name.
    Weight weight = Weight::slows;
    bool is_of_network = false;
    std::optional<double> slowdown;  ///< Of work that this part alone would limit.
    std::string message;
    std::string scanned_with;  ///< The benchmark, if it is a finding of a scan.
};

/// The readings' own failures and warnings, and what sets a node apart from the others of its cohort: links,
/// power limits, clocks under load, and the errors of its ports.
[[nodiscard]] std::vector<NodeSign> find_node_signs(const NodeReadings& readings);

}  // namespace fleetvet::validator
