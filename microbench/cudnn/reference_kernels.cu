#include "microbench/cudnn/reference_kernels.hpp"
#include "microbench/gpu/runtime/launch.cuh"

namespace fleetvet::microbench {

// Each first runs before any gate or collective, so none needs `load_kernels`.
template cudaError_t launch_kernel(const SoftmaxKernel&, std::size_t, cudaStream_t);
template cudaError_t launch_kernel(const ScoreGradientKernel&, std::size_t, cudaStream_t);
template cudaError_t launch_kernel(const WeightedSumKernel&, std::size_t, cudaStream_t);
template cudaError_t launch_kernel(const ConvolutionKernel&, std::size_t, cudaStream_t);
template cudaError_t launch_kernel(const ExpectedKernel&, std::size_t, cudaStream_t);

}  // namespace fleetvet::microbench
