#pragma once

#include <memory>
#include <vector>

#include "microbench/nvml/enumeration.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {

/// A GPU that CUDA offers to this process and that is free to be measured.
struct Gpu {
    NodeGpu identity;
    std::shared_ptr<const nvml::Library> nvml;  ///< Null where NVML does not know this GPU.
    Versions versions;
    int ordinal = 0;     ///< CUDA's number for it.
    int capability = 0;  ///< 90 for compute capability 9.0.
    int numa_node = -1;  ///< -1 if unknown.
    std::size_t multiprocessors = 0;
    std::size_t memory_bytes = 0;
    std::size_t l2_bytes = 0;
    bool fast_fp64 = false;

    [[nodiscard]] Record record() const;

    /// `wanted_bytes`, halved until it is at most the memory divided by `parts`. It is the same on
    /// every GPU of a model, so it may be part of a metric's name.
    [[nodiscard]] std::size_t fitting(std::size_t wanted_bytes, std::size_t parts) const;
};

struct GpuSurvey {
    std::vector<Gpu> usable;       ///< In the order of CUDA_VISIBLE_DEVICES, or else of the PCI bus.
    std::vector<Record> left_out;  ///< Why each other visible GPU is not, or why there is none.
};

/// The parameter `stall_timeout`: how long the driver or a GPU may make no progress.
[[nodiscard]] Duration stall_timeout(const Parameters& parameters);

/// Starts CUDA, so it must come before any other CUDA call and any thread. It makes no context.
/// A GPU that another process holds is given `busy_wait` to come free. If the driver
/// hangs, it prints a `timeout` and ends the process.
[[nodiscard]] GpuSurvey survey_gpus(const Parameters& parameters);

/// The usable GPUs, after printing why the others are left out.
[[nodiscard]] std::vector<Gpu> gpus_to_measure(const Parameters& parameters);

}  // namespace fleetvet::microbench
