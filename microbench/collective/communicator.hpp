#pragma once

#include <nccl.h>

#include <functional>

#include "microbench/collective/ranks.hpp"

namespace fleetvet::microbench {

/// Throws `GpuFault`, naming `call`. "In progress" is no fault.
void check_nccl(ncclResult_t result, std::string_view call);

/// One rank's non-blocking NCCL communicator. Every wait has the deadline of its `Ranks`.
///
/// Allocating or freeing device memory can wait for another GPU's running collective, which waits for
/// this one. So ranks do that only between a `meet` and the next collective, and meet again first.
class Communicator {
public:
    Communicator(GpuSession& session, Ranks& ranks);
    Communicator(const Communicator&) = delete;
    Communicator& operator=(const Communicator&) = delete;

    /// Aborts, unless `close` has run.
    ~Communicator();

    [[nodiscard]] ncclComm_t handle() const { return handle_; }
    [[nodiscard]] std::size_t rank() const { return rank_; }
    [[nodiscard]] std::size_t count() const { return ranks_.count(); }

    /// Makes the NCCL calls of `calls` as one group, and returns once their kernels are on their stream.
    void queue(const std::function<void()>& calls);
    void queue_all_reduce(const float* in, float* out, std::size_t floats, cudaStream_t stream);

    /// Waits until the session's stream is idle on every rank.
    void finish();

    /// The seconds that the slowest rank takes for `work`, which must have run once before. It runs again if
    /// the host was too late with it. `verify`, which uses no collective, follows each time, untimed.
    [[nodiscard]] double time(const std::function<void()>& work, const std::function<void()>& verify);

    /// Waits for every rank. A fault in `local`, which uses no collective, is printed before any memory
    /// is released.
    void together(const std::function<void()>& local);

    void close();

    /// A rank's part of every collective is the `SeriesKernel` with p = 1 and this q.
    [[nodiscard]] static float weight_of(std::size_t rank) { return static_cast<float>(rank % 251); }

    /// What the first `floats` of an all-reduce's result must be.
    [[nodiscard]] SeriesKernel sum_in(float* result, std::size_t floats, std::size_t first_index = 0) const;

private:
    [[nodiscard]] bool is_settled() const;
    void settle(std::string_view what);
    void drain();

    /// Prints the fault that `action` throws, and aborts, before it travels on. Unwinding frees
    /// memory, which would wait for the collective that is stuck.
    void guarded(const std::function<void()>& action);
    void abort();

    GpuSession& session_;
    Ranks& ranks_;
    std::size_t rank_;
    DeviceBuffer token_{sizeof(float)};
    ncclComm_t handle_ = nullptr;
};

}  // namespace fleetvet::microbench
