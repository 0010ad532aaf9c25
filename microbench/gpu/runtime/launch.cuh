#pragma once

// Defines `launch_kernel`, for the files that instantiate it for their kernels.

#include "microbench/gpu/runtime/kernels.hpp"
#include "microbench/gpu/runtime/launch.hpp"

namespace fleetvet::microbench {

template <typename Kernel>
__global__ void __launch_bounds__(block_threads) run_kernel(const Kernel kernel) {
    kernel({std::size_t{blockIdx.x} * block_threads + threadIdx.x, std::size_t{gridDim.x} * blockDim.x});
}

template <typename Kernel>
cudaError_t launch_kernel(const Kernel& kernel, std::size_t threads, cudaStream_t stream) {
    const auto blocks = static_cast<unsigned>((threads + block_threads - 1) / block_threads);
    const auto width = static_cast<unsigned>(threads == 1 ? 1 : block_threads);
    void* arguments[] = {const_cast<Kernel*>(&kernel)};
    // Unlike <<<>>> and cudaGetLastError, this tells of this launch alone.
    return cudaLaunchKernel(reinterpret_cast<const void*>(run_kernel<Kernel>), dim3(blocks), dim3(width),
                            arguments, 0, stream);
}

}  // namespace fleetvet::microbench
