#include "agent/health/monitor.hpp"

#include <algorithm>

#include "agent/health/gpu_health.hpp"
#include "agent/health/node_health.hpp"
#include "agent/health/rdma_health.hpp"
#include "agent/health/xid.hpp"

namespace fleetvet::agent {

std::span<const HealthMonitor> watches() {
    static const std::vector<HealthMonitor> table{
        {gpu_health_watch, "Memory, PCIe, links between GPUs and slowdowns, from NVML or amdgpu",
         watch_gpu_health},
        {"gpu-xid", "Errors that the drivers of GPUs and NVSwitches wrote to the kernel log", watch_xids},
        {"node-health", "Host memory, CPUs, PCIe cards, fans, power, drives, mounts and the clock",
         watch_node_health},
        {"rdma-health", "State, rate, width and error counters of each RDMA port", watch_rdma_health},
    };
    return table;
}

const HealthMonitor* find_monitor(std::string_view name) {
    const auto found = std::ranges::find(watches(), name, &HealthMonitor::name);
    return found == watches().end() ? nullptr : &*found;
}

}  // namespace fleetvet::agent
