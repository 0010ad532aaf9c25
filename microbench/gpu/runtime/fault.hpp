#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "microbench/worker/fault.hpp"

namespace fleetvet::microbench {

using GpuFault = Fault;

/// The GPU computed or moved something wrongly, and can still be used.
class WrongResult : public GpuFault {
public:
    explicit WrongResult(std::string_view what) : GpuFault(FaultKind::corruption, "wrong result: {}", what) {}
};

/// For a library's first results, where we may have misread what it computes. That would show on every GPU,
/// so it is an `error`. Once the results have been right, a wrong one is the GPU's doing.
[[nodiscard]] inline GpuFault unproven(const WrongResult& wrong, std::string_view library) {
    return {Outcome::error, "{}; if other GPUs pass, suspect this one, and otherwise {} or fleetvet",
            wrong.what(), library};
}

/// Throws `GpuFault`, naming `call`. Only errors that our own code cannot cause count against the node.
void check(cudaError_t status, std::string_view call);

}  // namespace fleetvet::microbench
