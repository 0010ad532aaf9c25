#pragma once

// The agent's health monitors. Their records carry these names where a benchmark's carry its own.

#include <string_view>

namespace fleetvet::inline core {

inline constexpr const char* gpu_health_monitor = "gpu-health";
inline constexpr const char* xid_monitor = "gpu-xid";
inline constexpr const char* node_health_monitor = "node-health";
inline constexpr const char* rdma_health_monitor = "rdma-health";

/// A monitor reads states and counters. It can find fault, but vouches for no speed.
[[nodiscard]] constexpr bool is_monitor(std::string_view benchmark) {
    return benchmark == gpu_health_monitor || benchmark == xid_monitor || benchmark == node_health_monitor ||
           benchmark == rdma_health_monitor;
}

/// The monitor of a node's parts other than its GPUs and ports.
[[nodiscard]] constexpr bool is_node_health(std::string_view benchmark) {
    return benchmark == node_health_monitor;
}

/// Each reading of the kernel log covers the whole boot. So it replaces the one before, whichever parts it
/// names, and to find a line again confirms nothing.
[[nodiscard]] constexpr bool reads_whole_log(std::string_view benchmark) {
    return benchmark == xid_monitor;
}

/// Whether a record, series or criterion is of neither a monitor nor a counter. One that also has a direction
/// is a speed.
[[nodiscard]] bool is_performance_metric(const auto& of) {
    return of.unit != "count" && !is_monitor(of.benchmark);
}

}  // namespace fleetvet::inline core
