#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/health/monitor.hpp"

namespace fleetvet::agent {

/// One reading by the vendor's worker, whose counters are totals. The default deadline allows for a driver
/// without persistence mode, which starts every GPU anew.
[[nodiscard]] std::vector<Record> read_gpus(const MonitorContext& context,
                                            Duration timeout = std::chrono::seconds{90});

/// False if neither the PCI bus nor the driver shows a GPU. A sandbox may hide the bus.
[[nodiscard]] bool may_have_gpus(const MonitorContext& context);

/// The GPUs that a reading counts and has no record of, since a container or cgroup keeps them from us.
[[nodiscard]] std::vector<std::string> hidden_gpus(const std::vector<Record>& reading);

/// What keeps a node with GPUs of several vendors from being healthy.
[[nodiscard]] std::optional<Record> foreign_gpus_record(const Inventory& inventory);

/// Why a job may be running on some of the node's GPUs, given that a scheduler has `reserved` so many for us;
/// or nothing.
[[nodiscard]] std::string unreserved_gpus(const MonitorContext& context, std::size_t reserved);

/// The watch `gpu-health`.
[[nodiscard]] WatchEnd watch_gpu_health(const MonitorContext& context);

}  // namespace fleetvet::agent
