#include "microbench/gpu/runtime/integrity_kernel.hpp"
#include "microbench/gpu/runtime/launch.cuh"

namespace fleetvet::microbench {

#define FLEETVET_KERNELS(each)                  \
    each(GateKernel);                           \
    each(TickKernel);                           \
    each(IntegrityKernel);                      \
    each(StreamKernel<StreamOperation::copy>);  \
    each(StreamKernel<StreamOperation::scale>); \
    each(StreamKernel<StreamOperation::add>);   \
    each(StreamKernel<StreamOperation::triad>); \
    each(PatternKernel);                        \
    each(SeriesKernel);                         \
    each(FillKernel);                           \
    each(QuantizeKernel);                       \
    each(LineSumsKernel);                       \
    each(DigestKernel)

#define FLEETVET_INSTANTIATE(Kernel) \
    template cudaError_t launch_kernel(const Kernel&, std::size_t, cudaStream_t)
FLEETVET_KERNELS(FLEETVET_INSTANTIATE);

cudaError_t load_kernels() {
    cudaError_t status = cudaSuccess;
    cudaFuncAttributes attributes{};
#define FLEETVET_LOAD(Kernel)  \
    if (status == cudaSuccess) \
    status = cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(run_kernel<Kernel>))
    FLEETVET_KERNELS(FLEETVET_LOAD);
    return status;
}

}  // namespace fleetvet::microbench
