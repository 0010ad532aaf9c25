#pragma once

// One rank's trace from PyTorch's profiler, in the Chrome format that Kineto writes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::formats {

struct TorchTrace {
    struct Step {
        std::int64_t number = 0;
        double compute_ms = 0;        ///< While a kernel other than NCCL's ran; with no GPU, an operator.
        double communication_ms = 0;  ///< While a collective, a send or a receive did.
        double loading_ms = 0;        ///< While the rank waited for its `DataLoader`.
        std::size_t launches = 0;     ///< Of those kernels or operators.
    };

    std::int64_t rank = 0;
    std::size_t world_size = 0;  ///< 0 if it is not given.
    std::string host;            ///< Empty likewise.
    std::string stage;           ///< Its place in a process group that is named as a pipeline's.
    std::vector<Step> steps;
};

/// Steps are the `ProfilerStep#N` spans, or else end with the optimizer's steps. A kernel belongs to the step
/// that launched it. With no `distributedInfo`, the rank is taken from a `name` such as rank3.json. Nothing
/// for JSON that is no trace. Throws `Error`.
[[nodiscard]] std::optional<TorchTrace> read_torch_trace(std::string_view json, const std::string& name);

}  // namespace fleetvet::formats
