#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "microbench/gpu/runtime/session.hpp"
#include "microbench/worker/worker.hpp"

namespace fleetvet::microbench {

/// A thread that hangs in the driver is left behind and may wake later, so the work must own whatever
/// it uses: capture by value.
using GpuWork = std::function<void(GpuSession&)>;

struct GpuTask {
    Gpu gpu;
    GpuWork work;
    std::optional<Gpu> peer;  ///< A second GPU that the work uses.
};

/// Runs work on GPUs, a thread for each, so that a GPU that fails or hangs costs only its own results.
class PerGpuExecutor {
public:
    using FaultHandler = std::function<void(Record)>;

    /// A thread that does not move for `patience` has timed out. `on_fault` receives, from any
    /// thread, the record of what ended a task; like the work, it must own what it uses.
    explicit PerGpuExecutor(Duration patience, FaultHandler on_fault = emit)
        : patience_(patience), on_fault_(std::move(on_fault)) {}

    explicit PerGpuExecutor(const Parameters& parameters) : PerGpuExecutor(stall_timeout(parameters)) {}

    /// Runs the tasks at once. Those on a GPU whose own task ended in a fault earlier are skipped.
    void run(const std::vector<GpuTask>& tasks);
    void run(const std::vector<Gpu>& gpus, const GpuWork& work);

private:
    Duration patience_;
    FaultHandler on_fault_;
    std::set<int> dropped_;
};

/// The record of an exception that ended the work on `gpu`.
[[nodiscard]] Record record_of_fault(const std::exception& error, const Progress& progress, const Gpu& gpu);

/// `worker_main` for programs that use a `PerGpuExecutor`. It ends the process without the libraries' exit
/// handlers if a thread was left behind, since they would wait for its GPU.
int gpu_worker_main(int argc, char** argv, std::span<const WorkerBenchmark> benchmarks);

}  // namespace fleetvet::microbench
