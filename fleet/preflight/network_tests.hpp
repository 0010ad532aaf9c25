#pragma once

// The part of a preflight between the nodes: pairs, and then one collective over all.

#include <set>
#include <string>
#include <vector>

#include "fleet/preflight/node_tests.hpp"

namespace fleetvet::fleet {

/// What the scans add to the verdicts, for picking.
struct NetworkTests {
    std::set<std::string> unfit;     ///< The nodes that could not take part, or hung, where most did well.
    std::set<std::string> in_doubt;  ///< Those behind a slow switch, or among the possible causes of a fault.
    std::set<std::string> slow_uplinks;  ///< The switches that have them, by their paths.
    std::vector<std::string> summaries;  ///< One for each scan that measured something.
    std::vector<std::string> warnings;
};

/// Whether it is worth keeping time for, before anything is known of the nodes.
[[nodiscard]] bool may_test_network(const PreflightJob& job, std::size_t nodes);

/// Tests between the `fit` nodes until `end`, stores the scans, and adds their findings to the judgement of
/// `tests`. A scan that measures nothing is a warning, and counts against no node.
[[nodiscard]] NetworkTests test_network(history::Store& store, Launcher& launcher, const PreflightJob& job,
                                        const RunSpec& run_spec, const std::vector<std::string>& fit,
                                        NodeTests& tests, Moment end);

}  // namespace fleetvet::fleet
