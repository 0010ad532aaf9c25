// Stands in for libcudart: streams, events and copies.

#include <algorithm>
#include <utility>

#include "tests/gpu_standin/runtime.hpp"

struct CUevent_st {
    int gpu = 0;
    bool timed = false;
    cudaStream_t stream = nullptr;  ///< Null until it is recorded.
    long place = 0;
    double clock_seconds = 0;
    bool hung = false;
};

namespace fleetvet::standin {
namespace {

/// Far below the driver's own queue, as the advice for a blocking kernel is.
constexpr int max_behind_gate = 40;

thread_local cudaStream_t gated_stream = nullptr;
thread_local int launches_behind_gate = 0;

/// The gate's body runs only now, when the host begins to wait, so that the host has had its chance.
cudaError_t pass_gate(cudaStream_t stream) {
    if (!stream->gate) return cudaSuccess;
    const microbench::GateKernel gate = *std::exchange(stream->gate, std::nullopt);
    gated_stream = nullptr;
    gate({0, 1});
    if (*gate.expired != gate.ticket) return cudaSuccess;
    return refuse(cudaErrorLaunchTimeout, "the host waits for a stream whose gate it has not opened");
}

cudaError_t wait_for(cudaStream_t stream) {
    if (stream->awaits_nccl)
        return refuse(cudaErrorNotPermitted, "a stream is awaited while NCCL is in progress");
    if (const cudaError_t error = pass_gate(stream)) return error;
    if (stream->hung) hang();
    stream->completed = stream->queued;
    return sticky_error(stream->gpu);
}

double link_rate(int to, int from) {
    if (to == pinned_host || from == pinned_host) {
        const int gpu = std::max(to, from);
        return rate("pcie", gpu) * setting("pcie_width", gpu) / 16 * (to == pinned_host ? 0.8 : 1);
    }
    if (!has_peer_access(from, to)) return rate("pcie", from) / 2;
    const bool weak = setting("weak_peer", from) == to || setting("weak_peer", to) == from;
    return rate("nvlink", from) * std::min(setting("nvlink_speed", from), setting("nvlink_speed", to)) *
           (weak ? 0.5 : 1);
}

}  // namespace

cudaError_t accept_work(cudaStream_t stream) {
    if (stream == nullptr) return refuse(cudaErrorInvalidValue, "the default stream waits for every other");
    if (stream->gpu != current_gpu())
        return refuse(cudaErrorInvalidResourceHandle, "the stream is another device's");
    if (stream->awaits_nccl)
        return refuse(cudaErrorNotPermitted, "a stream is used while NCCL is in progress");
    if (is_behind_gate() && launches_behind_gate > max_behind_gate) {
        return refuse(cudaErrorNotPermitted, "too many launches are queued behind a gate");
    }
    return sticky_error(stream->gpu);
}

void advance(cudaStream_t stream, double seconds) {
    stream->clock_seconds += seconds + (is_behind_gate() ? 0 : setting("gap"));
    ++stream->queued;
    ++launches_behind_gate;
    if (!usage(stream->gpu).loaded.exchange(true)) remember(stream->gpu, "load");
}

void close_gate(cudaStream_t stream, const microbench::GateKernel& gate) {
    stream->gate = gate;
    gated_stream = stream;
    launches_behind_gate = 0;
}

bool is_behind_gate() {
    return gated_stream != nullptr;
}

double account_for_copy(int to, int from, void* target, std::size_t size_bytes) {
    const int gpu = current_gpu();
    const bool strikes = static_cast<double>(++usage(gpu).copies) == setting("corrupt_copy_at", gpu);
    if (strikes || (to != from && is_set("corrupt_copies", gpu)))
        static_cast<unsigned char*>(target)[size_bytes / 2] ^= 4;
    if (to == from) return 2 * static_cast<double>(size_bytes) / rate("hbm", gpu);
    return static_cast<double>(size_bytes) / link_rate(to, from);
}

}  // namespace fleetvet::standin

using namespace fleetvet::standin;

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    *least = 0;
    *greatest = -5;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int /*priority*/) {
    *stream = opened(new CUstream_st{.gpu = current_gpu()});
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    if (gated_stream == stream) gated_stream = nullptr;
    close_handle(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return wait_for(stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    if (stream->hung || std::exchange(stream->polled, stream->queued) != stream->queued)
        return cudaErrorNotReady;
    return wait_for(stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
    if (const cudaError_t error = accept_work(stream)) return error;
    if (event->stream == nullptr)
        return refuse(cudaErrorInvalidValue, "waiting for an unrecorded event does nothing");
    stream->clock_seconds = std::max(stream->clock_seconds, event->clock_seconds);
    stream->hung = stream->hung || event->hung;
    ++stream->queued;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    *event = opened(new CUevent_st{.gpu = current_gpu(), .timed = (flags & cudaEventDisableTiming) == 0});
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    close_handle(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (const cudaError_t error = accept_work(stream)) return error;
    if (event->gpu != stream->gpu)
        return refuse(cudaErrorInvalidResourceHandle, "the event is another device's");
    *event = {event->gpu, event->timed, stream, ++stream->queued, stream->clock_seconds, stream->hung};
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return event->stream != nullptr ? wait_for(event->stream) : cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    for (cudaEvent_t event : {start, end}) {
        if (event->stream == nullptr || !event->timed || event->gpu != start->gpu) {
            return refuse(cudaErrorInvalidResourceHandle, "these events cannot be timed");
        }
        if (event->stream->completed < event->place)
            return refuse(cudaErrorNotReady, "an event is read before it completes");
    }
    *milliseconds = static_cast<float>((end->clock_seconds - start->clock_seconds) * 1e3);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t size_bytes, cudaStream_t stream) {
    if (const cudaError_t error = accept_work(stream)) return error;
    if (!is_reachable(stream->gpu, memory, size_bytes, 1)) return cudaErrorInvalidValue;
    std::memset(memory, value, size_bytes);
    advance(stream, static_cast<double>(size_bytes) / rate("hbm", stream->gpu));
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size_bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (const cudaError_t error = accept_work(stream)) return error;
    const std::optional<int> target = owner_of(to, size_bytes);
    const std::optional<int> source = owner_of(from, size_bytes);
    if (kind != cudaMemcpyDefault || (!target && owner_of(to, 1)) || (!source && owner_of(from, 1))) {
        return refuse(cudaErrorInvalidValue, "a copy runs past its allocation");
    }
    const bool pageable = !target || !source;
    if (pageable && is_behind_gate())
        return refuse(cudaErrorNotPermitted, "a pageable copy waits for the gate before it");
    std::memcpy(to, from, size_bytes);
    advance(stream, pageable ? setting("launch") : account_for_copy(*target, *source, to, size_bytes));
    return cudaSuccess;
}
