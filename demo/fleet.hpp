#pragma once

// The fleet of `fleetvet demo`. All of it is made up, and every name in it says so.

#include <string>
#include <vector>

#include "core/network/scan.hpp"
#include "core/planning/incident.hpp"
#include "core/results/snapshot.hpp"

namespace fleetvet::demo {

struct DemoFleet {
    std::vector<std::string> nodes;
    std::string topology_csv;
    std::string suite_yaml;
    std::vector<Time> nights;  ///< When each began. Its results lie within `night_length` of that.
    std::vector<Snapshot> snapshots;
    Scan scan;  ///< Of the last night.
    std::vector<Incident> incidents;
    Time watched_since = unknown_time;  ///< When the log of incidents begins.
    std::vector<std::string> planted;   ///< A sentence on each fault that stands on the last night.

    /// Its GPU falls off the bus, is back after a reboot, falls again, and is replaced.
    std::string looping_node;
    std::string looping_part;
};

inline constexpr std::chrono::hours night_length{2};
inline constexpr std::chrono::hours retest_length{1};  ///< Where a night needs one, its results follow.

/// The same fleet whenever it is asked for, with the last night over by `now`.
[[nodiscard]] DemoFleet demo_fleet(Time now);

}  // namespace fleetvet::demo
