#pragma once

#include <functional>
#include <vector>

#include "core/stats/stopping_rule.hpp"
#include "microbench/gpu/runtime/handles.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {

/// Times work on one stream with events: `hold`, `start`, the work, `stop`, `seconds`.
class Stopwatch {
public:
    /// The most launches to queue behind `hold`. The driver's queue is finite, and blocks when full.
    static constexpr std::size_t max_launches = 32;

    /// How often one step is tried, while `is_spoiled`.
    static constexpr int max_attempts = 3;

    explicit Stopwatch(cudaStream_t stream);

    /// Keeps the stream from starting until `stop`, so that gaps between launches are not timed.
    /// The work must have run once before, since loading a library's kernel waits for the stream.
    void hold();
    void start();
    void stop();

    /// Waits for the work.
    [[nodiscard]] double seconds();

    /// Whether the latest `seconds` includes a delay of the host's, and another attempt may do better.
    /// Another GPU's thread can keep this one out of the driver for longer than `hold` lasts.
    [[nodiscard]] bool is_spoiled() const {
        return expiries_in_a_row_ > 0 && expiries_in_a_row_ < max_attempts;
    }

private:
    struct Flags {
        volatile unsigned released;
        volatile unsigned expired;
    };

    cudaStream_t stream_;
    Event start_;
    Event stop_;
    PinnedBuffer flags_{sizeof(Flags)};
    unsigned ticket_ = 0;
    bool held_ = false;
    int expiries_in_a_row_ = 0;
    std::size_t steps_without_gate_ = 0;
};

/// How long a measurement runs. Its times are the device's, as the steps report them.
struct Pace {
    StepBounds bounds;
    Duration step_time;  ///< Launches are batched until a step takes this long.
    Duration warm_up;    ///< Untimed load before the first step.

    /// From `step_time`, `warm_up` and the step bounds.
    [[nodiscard]] static Pace from(const Parameters& parameters, const Pace& fallback);
};

/// Runs a batch of launches, and returns the seconds that it took.
using TimedBatch = std::function<double(std::size_t launches)>;

/// How many launches, up to `most`, fill `step_time`.
[[nodiscard]] std::size_t launches_per_step(Duration step_time, std::size_t most, const TimedBatch& timed);

/// Each step's `work` per second, where `work` is that of one launch. It reads no clock of its own, so
/// the ranks of a collective, which share their timings, all take the same steps.
[[nodiscard]] std::vector<double> measure_rate(const Pace& pace, std::size_t max_launches, double work,
                                               const TimedBatch& timed);

[[nodiscard]] inline double to_seconds(Duration duration) {
    return std::chrono::duration<double>(duration).count();
}

}  // namespace fleetvet::microbench
