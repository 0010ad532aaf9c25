#include "agent/health/monitor.hpp"

#include <algorithm>

#include "agent/health/gpu_health.hpp"
#include "agent/health/node_health.hpp"
#include "agent/health/rdma_health.hpp"
#include "agent/health/xid.hpp"
#include "core/results/monitors.hpp"

namespace fleetvet::agent {

std::span<const HealthMonitor> monitors() {
    static const std::vector<HealthMonitor> table{
        {gpu_health_monitor, "Memory, PCIe, links between GPUs and slowdowns, from NVML or amdgpu",
         watch_gpu_health},
        {xid_monitor, "Errors that the drivers of GPUs and NVSwitches wrote to the kernel log", watch_xids},
        {node_health_monitor, "Host memory, CPUs, PCIe cards, fans, power, drives, mounts and the clock",
         watch_node_health},
        {rdma_health_monitor, "State, rate, width and error counters of each RDMA port", watch_rdma_health},
    };
    return table;
}

const HealthMonitor* find_monitor(std::string_view name) {
    const auto found = std::ranges::find(monitors(), name, &HealthMonitor::name);
    return found == monitors().end() ? nullptr : &*found;
}

}  // namespace fleetvet::agent
