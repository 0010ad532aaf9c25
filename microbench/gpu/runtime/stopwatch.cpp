#include "microbench/gpu/runtime/stopwatch.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "microbench/gpu/runtime/fault.hpp"
#include "microbench/gpu/runtime/kernels.hpp"
#include "microbench/gpu/runtime/launch.hpp"

namespace fleetvet::microbench {
namespace {

constexpr Word gate_limit_ns = 250'000'000;

Event make_timing_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDefault), "cudaEventCreateWithFlags");
    return Event(event);
}

}  // namespace

Stopwatch::Stopwatch(cudaStream_t stream)
    : stream_(stream), start_(make_timing_event()), stop_(make_timing_event()) {
    flags_.as<Flags>()->released = 0;
    flags_.as<Flags>()->expired = 0;
}

void Stopwatch::hold() {
    held_ = steps_without_gate_ == 0;
    if (!held_) {
        --steps_without_gate_;
        return;
    }
    auto* flags = flags_.on_device<Flags>();
    check(launch_kernel(GateKernel{&flags->released, &flags->expired, ++ticket_, gate_limit_ns}, 1, stream_),
          "launching a kernel");
}

void Stopwatch::start() {
    check(cudaEventRecord(start_.get(), stream_), "cudaEventRecord");
}

void Stopwatch::stop() {
    const cudaError_t status = cudaEventRecord(stop_.get(), stream_);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    flags_.as<Flags>()->released = ticket_;
    check(status, "cudaEventRecord");
}

double Stopwatch::seconds() {
    check(cudaEventSynchronize(stop_.get()), "cudaEventSynchronize");
    if (held_) {
        expiries_in_a_row_ = flags_.as<Flags>()->expired == ticket_ ? expiries_in_a_row_ + 1 : 0;
        // Where launches are synchronous, as under a debugger or CUDA_LAUNCH_BLOCKING, every gate runs to
        // its limit. So gates grow ever rarer, but never cease: the host may only have had a bad second.
        if (expiries_in_a_row_ >= max_attempts)
            steps_without_gate_ = std::size_t{1} << std::min(2 * (expiries_in_a_row_ - max_attempts), 20);
    }
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
    if (milliseconds <= 0)
        throw GpuFault(Outcome::error, "a step was too short to time; ask for a larger size");
    return milliseconds / 1e3;
}

Pace Pace::from(const Parameters& parameters, const Pace& fallback) {
    return {parameters.step_bounds(fallback.bounds), parameters.duration("step_time", fallback.step_time),
            parameters.duration("warm_up", fallback.warm_up)};
}

std::size_t launches_per_step(Duration step_time, std::size_t most, const TimedBatch& timed) {
    const double first = timed(1);
    const double launches = std::ceil(to_seconds(step_time) / std::min(first, timed(1)));
    return static_cast<std::size_t>(std::clamp(launches, 1.0, static_cast<double>(most)));
}

std::vector<double> measure_rate(const Pace& pace, std::size_t max_launches, double work,
                                 const TimedBatch& timed) {
    const std::size_t launches = launches_per_step(pace.step_time, max_launches, timed);
    // The count bounds the warm-up of tiny launches, which spends its time on the host.
    double warmed = 0;
    for (std::size_t step = 0; step < pace.bounds.max_steps && warmed < to_seconds(pace.warm_up); ++step) {
        warmed += timed(launches);
    }
    StepRule rule(pace.bounds);
    for (double elapsed = 0; !rule.done();) {
        const double seconds = timed(launches);
        elapsed += seconds;
        rule.add(work * static_cast<double>(launches) / seconds,
                 std::chrono::duration_cast<Duration>(std::chrono::duration<double>(elapsed)));
    }
    return {rule.steps().begin(), rule.steps().end()};
}

}  // namespace fleetvet::microbench
