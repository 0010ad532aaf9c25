#include "microbench/gpu/runtime/fault.hpp"

namespace fleetvet::microbench {
namespace {

FaultKind kind_of(cudaError_t status) {
    constexpr int contained = 226;  // cudaErrorContained, which CUDA names from version 12.8
    switch (status) {
        case cudaErrorECCUncorrectable: return FaultKind::memory;
        case cudaErrorNvlinkUncorrectable: return FaultKind::link;
        case cudaErrorSystemNotReady: return FaultKind::setup;
        case cudaErrorIllegalAddress:
        case cudaErrorIllegalInstruction:
        case cudaErrorMisalignedAddress:
        case cudaErrorInvalidAddressSpace:
        case cudaErrorInvalidPc:
        case cudaErrorHardwareStackError:
        case cudaErrorLaunchFailure: return FaultKind::crash;
        default: return static_cast<int>(status) == contained ? FaultKind::crash : FaultKind::none;
    }
}

std::string_view advice_for(cudaError_t status) {
    switch (status) {
        case cudaErrorNoKernelImageForDevice:
        case cudaErrorUnsupportedPtxVersion: return "; build with this GPU in CMAKE_CUDA_ARCHITECTURES";
        case cudaErrorInsufficientDriver: return "; the driver is missing, or older than this build's CUDA";
        case cudaErrorSystemNotReady: return "; is nvidia-fabricmanager running?";
        case cudaErrorMemoryAllocation: return "; ask for a smaller size";
        default: return "";
    }
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
    if (status == cudaSuccess) return;
    const std::string what = fmt::format("{} gave {} ({}){}", call, cudaGetErrorName(status),
                                         cudaGetErrorString(status), advice_for(status));
    if (const FaultKind kind = kind_of(status); kind != FaultKind::none) throw GpuFault(kind, "{}", what);
    throw GpuFault(status == cudaErrorDevicesUnavailable ? Outcome::busy : Outcome::error, "{}", what);
}

}  // namespace fleetvet::microbench
