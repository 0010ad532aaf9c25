#pragma once

#include "health/gpu_status.hpp"
#include "microbench/nvml/enumeration.hpp"

namespace fleetvet::microbench {

/// Checking it has the driver read the board's flash memory, which is not for every minute.
enum class Inforom { validate, skip };

/// Asks the driver for all that `gpu-health` knows of a GPU that is ready.
[[nodiscard]] health::GpuStatus read_status(const nvml::Library& library, const NodeGpu& gpu,
                                            Inforom inforom);

[[nodiscard]] health::GpuLoad read_load(const nvml::Library& library, const NodeGpu& gpu);

}  // namespace fleetvet::microbench
