#pragma once

// What the stand-in for cudart shares with those for cuBLASLt and NCCL.
//
// Work is carried out as it is queued, on host memory. Time is imaginary: each stream has a clock,
// which work advances by its size over a set rate.

#include <cuda_runtime_api.h>

#include <optional>

#include "microbench/gpu/runtime/kernels.hpp"
#include "tests/gpu_standin/node.hpp"

struct CUstream_st {
    int gpu = 0;
    double clock_seconds = 0;
    long queued = 0;     ///< How much work it has been given.
    long polled = 0;     ///< How much of it the host has asked after once; it is complete on the second time.
    long completed = 0;  ///< How much the host has seen complete.
    bool hung = false;
    bool awaits_nccl = false;  ///< A non-blocking NCCL call has yet to put its kernels here.
    std::optional<fleetvet::microbench::GateKernel> gate;
};

namespace fleetvet::standin {

/// The calling thread's GPU, in PCI bus order.
[[nodiscard]] int current_gpu();

/// The error that every call on the GPU gives, once it has failed.
[[nodiscard]] cudaError_t sticky_error(int gpu);

inline constexpr int pinned_host = -1;

/// The GPU whose memory holds all of the range, or `pinned_host`; nothing for any other memory.
[[nodiscard]] std::optional<int> owner_of(const void* start, std::size_t size_bytes);

/// Whether a kernel on `gpu` may use the range. Complains if not.
[[nodiscard]] bool is_reachable(int gpu, const void* start, std::size_t size_bytes, std::size_t alignment);

[[nodiscard]] bool has_peer_access(int from, int to);

/// Whether work may be queued on the stream now, by this thread.
[[nodiscard]] cudaError_t accept_work(cudaStream_t stream);

/// Accounts for work that takes `seconds`.
void advance(cudaStream_t stream, double seconds);

/// Notes that the calling thread has closed a gate, and tells whether it has.
void close_gate(cudaStream_t stream, const microbench::GateKernel& gate);
[[nodiscard]] bool is_behind_gate();

/// Finishes a copy between two owners that `gpu` drives, with its faults, and returns its seconds.
[[nodiscard]] double account_for_copy(int to, int from, void* target, std::size_t size_bytes);

}  // namespace fleetvet::standin
