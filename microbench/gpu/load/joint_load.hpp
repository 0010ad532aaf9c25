#pragma once

// Loads that mean something only if they run at the same time.

#include <functional>
#include <optional>
#include <vector>

#include "microbench/gpu/load/common_start.hpp"
#include "microbench/gpu/runtime/executor.hpp"

namespace fleetvet::microbench {

/// A task's way to wait for the others of `run_jointly`. After a fault in any of them, nobody waits.
struct Rendezvous {
    std::function<LoadClock::time_point()> start;  ///< Call it once, when ready. It gives all the same time.
    std::function<void()> finish;  ///< Call it once, before freeing memory, which stalls a GPU.
};

struct JointTask {
    Gpu gpu;
    std::function<void(GpuSession&, const Rendezvous&)>
        work;  ///< It must own what it uses, as a `GpuWork` does.
    std::optional<Gpu> peer;
};

/// Runs the tasks at once, a thread and a stream for each, of which a GPU may have several. Any fault
/// ends its task. What ends several tasks of one GPU is printed once.
void run_jointly(const Parameters& parameters, const std::vector<JointTask>& tasks);

/// The parameter `duration`. Throws `Error` unless it is from a second to `most`.
[[nodiscard]] Duration bounded_duration(const Parameters& parameters, Duration fallback, Duration most);

}  // namespace fleetvet::microbench
