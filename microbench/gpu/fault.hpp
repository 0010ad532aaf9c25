#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "microbench/worker/fault.hpp"

namespace fleetvet {

using GpuFault = Fault;

/// The GPU computed or moved something wrongly, and can still be used.
class WrongResult : public GpuFault {
public:
    explicit WrongResult(std::string_view what) : GpuFault(Outcome::failed, "wrong result: {}", what) {}
};

/// Throws `GpuFault`, naming `call`. Only errors that software cannot cause count against the GPU.
void check(cudaError_t status, std::string_view call);

}  // namespace fleetvet
