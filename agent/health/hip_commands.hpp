#pragma once

// What an external command needs on a node with AMD GPUs, where no worker of ours looks after them.

#include <string>
#include <vector>

#include "agent/health/monitor.hpp"
#include "platform/devices/kfd.hpp"

namespace fleetvet::agent {

/// Those that a benchmark will see, by HIP's numbers.
[[nodiscard]] std::vector<platform::KfdDevice> hip_devices_of(const MonitorContext& context);

/// Tells commands how many devices they have, and hides a Radeon from them unless the site has chosen the
/// devices.
void choose_hip_devices(MonitorContext& context);

/// Who is computing on one of those; empty if nobody is.
[[nodiscard]] std::string hip_devices_in_use(const MonitorContext& context);

/// HIP does not number GPUs in bus order, so a command names its device N "hipN". This gives each its place
/// "gpuN", and the identity that it has in `reading`, one of `gpu-health`.
///
/// A compute partition is slower than a whole GPU, so it is named in the metric, as in "_part3of8", and what
/// two of one GPU measure between them is dropped, as is all of a Radeon. Nothing is renamed if the command
/// saw more devices than are known, since the numbers are then not ours.
void place_hip_devices(std::vector<Record>& records, const std::vector<platform::KfdDevice>& devices,
                       const std::vector<platform::PciGpu>& gpus, const std::vector<Record>& reading);

}  // namespace fleetvet::agent
