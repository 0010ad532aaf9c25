#pragma once

// The multi-node phase of the fleet job.

#include <string>
#include <vector>

#include "fleet/scan/scan.hpp"

namespace fleetvet::fleet {

/// With fewer, no pair has another to be compared with.
inline constexpr std::size_t min_nodes_to_scan = 4;

struct NightScan {
    ScanJob job;
    bool was_asked_for = false;  ///< Otherwise it is only for the nodes whose loopback shows a card.

    /// Then it takes in the nodes that only a scan can clear, with partners; and unless asked for, no others.
    bool is_on_budget = false;
};

/// Scans the nodes that have finished the night and are not defective, if they are enough to compare, and
/// stores the results. Adds its warnings and any interruption to `measured`. Returns the nodes.
std::vector<std::string> scan_tonight(NightJudge& judge, Launcher& launcher, RunSpec run_spec,
                                      const NightScan& scan, RunResults& measured);

}  // namespace fleetvet::fleet
