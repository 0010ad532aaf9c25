#include "microbench/collective/communicator.hpp"

#include <limits>
#include <utility>

#include "microbench/gpu/runtime/executor.hpp"

namespace fleetvet::microbench {

void check_nccl(ncclResult_t result, std::string_view call) {
    if (result == ncclSuccess || result == ncclInProgress) return;
    throw GpuFault(Outcome::error, "{} failed: {}; {}", call, ncclGetErrorString(result),
                   ncclGetLastError(nullptr));
}

Communicator::Communicator(GpuSession& session, Ranks& ranks)
    : session_(session), ranks_(ranks), rank_(ranks.rank_of(session.gpu())) {
    together(
        [&] { check(cudaMemsetAsync(token_.as(), 0, sizeof(float), session.stream()), "cudaMemsetAsync"); });
    guarded([&] {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        check_nccl(ncclCommInitRankConfig(&handle_, static_cast<int>(count()), ranks.id(),
                                          static_cast<int>(rank_), &config),
                   "ncclCommInitRankConfig");
        settle("NCCL to start");
    });
    // The first use of an algorithm connects the ranks, which must not happen behind a gate.
    queue_all_reduce(token_.as<float>(), token_.as<float>(), 1, session.stream());
    finish();
}

Communicator::~Communicator() {
    abort();
}

void Communicator::abort() {
    // Whatever went wrong has been reported, and a failed abort adds nothing to it.
    if (handle_ != nullptr) static_cast<void>(ncclCommAbort(std::exchange(handle_, nullptr)));
}

void Communicator::guarded(const std::function<void()>& action) {
    try {
        action();
        session_.progress().beat();
    } catch (const std::exception& error) {
        ranks_.fail(record_of_fault(error, session_.progress(), session_.gpu()));
        abort();
        throw;
    }
}

bool Communicator::is_settled() const {
    ncclResult_t state = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(handle_, &state), "ncclCommGetAsyncError");
    check_nccl(state, "NCCL");
    return state == ncclSuccess;
}

void Communicator::settle(std::string_view what) {
    ranks_.await(what, [&] { return is_settled(); });
}

void Communicator::drain() {
    ranks_.await("a collective to finish", [&] {
        const cudaError_t status = cudaStreamQuery(session_.stream());
        if (status != cudaErrorNotReady) check(status, "cudaStreamQuery");
        return is_settled() && status == cudaSuccess;
    });
}

void Communicator::queue(const std::function<void()>& calls) {
    guarded([&] {
        check_nccl(ncclGroupStart(), "ncclGroupStart");
        calls();
        check_nccl(ncclGroupEnd(), "ncclGroupEnd");
        settle("a collective to be queued");
    });
}

void Communicator::queue_all_reduce(const float* in, float* out, std::size_t floats, cudaStream_t stream) {
    queue([&] {
        check_nccl(ncclAllReduce(in, out, floats, ncclFloat, ncclSum, handle_, stream), "ncclAllReduce");
    });
}

void Communicator::finish() {
    guarded([&] {
        drain();
        ranks_.meet();
    });
}

double Communicator::time(const std::function<void()>& work, const std::function<void()>& verify) {
    // As the largest of the ranks' times, this has them all try again.
    constexpr double spoiled = std::numeric_limits<double>::max();
    double seconds = spoiled;
    for (int attempt = 1; seconds == spoiled; ++attempt) {
        guarded([&] {
            Stopwatch& stopwatch = session_.stopwatch();
            stopwatch.hold();
            // No rank gets past this before every rank has opened its gate, so all start together.
            queue_all_reduce(token_.as<float>(), token_.as<float>(), 1, session_.stream());
            stopwatch.start();
            work();
            stopwatch.stop();
            drain();
            const double own = stopwatch.seconds();
            const bool again = stopwatch.is_spoiled() && attempt < Stopwatch::max_attempts;
            seconds = ranks_.largest(again ? spoiled : own);
        });
        together(verify);
    }
    return seconds;
}

void Communicator::together(const std::function<void()>& local) {
    guarded([&] {
        local();
        session_.synchronize();
        ranks_.meet();
    });
}

void Communicator::close() {
    finish();
    guarded([&] {
        check_nccl(ncclCommFinalize(handle_), "ncclCommFinalize");
        settle("NCCL to stop");
        check_nccl(ncclCommDestroy(std::exchange(handle_, nullptr)), "ncclCommDestroy");
    });
}

SeriesKernel Communicator::sum_in(float* result, std::size_t floats, std::size_t first_index) const {
    float weights = 0;
    for (std::size_t rank = 0; rank < count(); ++rank) weights += weight_of(rank);
    return {result, floats, first_index, static_cast<float>(count()), weights};
}

}  // namespace fleetvet::microbench
