#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "agent/inventory/inventory.hpp"
#include "core/results/record.hpp"
#include "platform/process.hpp"

namespace fleetvet::agent {

/// Outlives the watch.
struct MonitorContext {
    Inventory inventory;
    std::filesystem::path root;          ///< See `system_root`.
    std::filesystem::path state_folder;  ///< May not exist, or be shared with other nodes.
    std::string node;
    platform::Variables environment;  ///< What the benchmarks get on top of ours.
    bool is_guest = false;            ///< It may read the state folder, and not write to it.
};

/// Takes the reading after the load, and returns the watch's records; none if the node has no such part.
using WatchEnd = std::function<std::vector<Record>()>;

/// Health that is read before and after a run's benchmarks. The agent stamps its records like a
/// benchmark's, under the watch's name, and turns an exception into an `error` record. Both readings
/// run in the agent, so whatever can hang belongs in a child process: see `collect_records`.
struct HealthMonitor {
    std::string_view name;
    std::string_view summary;
    WatchEnd (*begin)(const MonitorContext& context);
};

[[nodiscard]] std::span<const HealthMonitor> monitors();

/// Null if there is none of that name.
[[nodiscard]] const HealthMonitor* find_monitor(std::string_view name);

}  // namespace fleetvet::agent
