#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace fleetvet::microbench {

/// Queues one of the kernels of kernels.hpp on the current device. `threads` is rounded up to whole
/// blocks, unless it is 1.
template <typename Kernel>
[[nodiscard]] cudaError_t launch_kernel(const Kernel& kernel, std::size_t threads, cudaStream_t stream);

/// Loads every kernel onto the current device. CUDA otherwise loads each at its first launch, which
/// may wait for the running kernels, and so for ever behind a gate or a collective.
[[nodiscard]] cudaError_t load_kernels();

}  // namespace fleetvet::microbench
