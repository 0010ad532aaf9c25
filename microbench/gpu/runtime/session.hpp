#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "microbench/gpu/runtime/fault.hpp"
#include "microbench/gpu/runtime/gpus.hpp"
#include "microbench/gpu/runtime/kernels.hpp"
#include "microbench/gpu/runtime/launch.hpp"
#include "microbench/gpu/runtime/stopwatch.hpp"

namespace fleetvet::microbench {

/// What a GPU's thread is measuring and when it last moved, for the thread that watches it.
class Progress {
public:
    /// How often a thread that waits on purpose shows that it lives.
    static constexpr std::chrono::milliseconds idle_beat{50};

    explicit Progress(Record subject) : subject_(std::move(subject)) {}

    /// Notes a sign of life. Throws `GpuFault` if the watcher has given up on this thread.
    void beat();
    void set_metric(std::string metric);

    /// Sleeps, without looking hung.
    void rest_until(std::chrono::steady_clock::time_point time);

    /// The record of the current metric, without its result.
    [[nodiscard]] Record subject() const;

    /// Gives up, if nothing has moved for `patience`.
    [[nodiscard]] bool abandon_after(Duration patience);
    [[nodiscard]] bool abandoned() const;

private:
    mutable std::mutex mutex_;
    Record subject_;
    std::chrono::steady_clock::time_point last_beat_ = std::chrono::steady_clock::now();
    bool abandoned_ = false;
};

/// Work of which each launch in a batch writes an output of its own, so that none goes unchecked.
struct CheckedWork {
    std::size_t outputs = 1;
    std::function<void(std::size_t output)> queue;

    /// Throws `WrongResult` unless the first `count` outputs are right. It leaves them wrong, so that a
    /// launch that does nothing fails the next time.
    std::function<void(std::size_t count)> verify;

    /// Half the stopwatch's limit, since `queue` may launch twice.
    static constexpr std::size_t max_outputs = Stopwatch::max_launches / 2;

    /// How many outputs fit in `room_bytes`; at least one.
    [[nodiscard]] static std::size_t outputs_within(std::size_t room_bytes, std::size_t output_bytes) {
        return std::clamp<std::size_t>(room_bytes / output_bytes, 1, max_outputs);
    }

    void queue_batch(std::size_t launches) const {
        for (std::size_t output = 0; output < launches; ++output) queue(output);
    }
};

/// One thread's use of one GPU: a context, a stream, a stopwatch, and the way to report.
class GpuSession {
public:
    /// Binds the calling thread to the GPU and to the processors next to it.
    GpuSession(Gpu gpu, Progress& progress);

    [[nodiscard]] const Gpu& gpu() const { return gpu_; }
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
    [[nodiscard]] Stopwatch& stopwatch() { return stopwatch_; }
    [[nodiscard]] Progress& progress() { return progress_; }

    /// Enough threads to fill the GPU with a kernel that loops over its data.
    [[nodiscard]] std::size_t full_grid() const { return gpu_.multiprocessors * 2048; }

    template <typename Kernel>
    void launch(const Kernel& kernel, std::size_t threads) {
        check(launch_kernel(kernel, threads, stream()), "launching a kernel");
    }

    /// Sets every bit, which no correct result here does.
    void poison(void* device_memory, std::size_t size_bytes);

    /// Copies in either direction, after the stream's work, and waits.
    void copy(void* to, const void* from, std::size_t size_bytes);
    void synchronize();

    /// The sum of a hash of each of `count` outputs, so `count` times the hash of one if they are all alike.
    [[nodiscard]] Word hash_outputs(const std::byte* first, std::size_t size_bytes, std::size_t stride_bytes,
                                    std::size_t count);

    /// Runs each `PatternKernel` or `SeriesKernel` as a check, in order. Throws `WrongResult`, naming `what`.
    template <typename Kernel>
    void verify(const std::vector<Kernel>& kernels, std::string_view what) {
        Mismatches found;
        copy(mismatches_.as(), &found, sizeof found);
        for (Kernel kernel : kernels) {
            kernel.mismatches = mismatches_.as<Mismatches>();
            launch(kernel, std::min(kernel.count, full_grid()));
        }
        copy(&found, mismatches_.as(), sizeof found);
        require_none(found, what);
    }

    template <typename Kernel>
    void verify(const Kernel& kernel, std::string_view what) {
        verify(std::vector{kernel}, what);
    }

    /// The seconds that `queue` takes on the device. `meanwhile` runs on the host during that work.
    /// `queue` runs again if the host was too late with it. `verify` follows each time, untimed.
    [[nodiscard]] double time(const std::function<void()>& queue, const std::function<void()>& verify = {},
                              const std::function<void()>& meanwhile = {});

    /// The seconds that so many launches of `work` take. It must have been through `try_out`.
    [[nodiscard]] double time(const CheckedWork& work, std::size_t launches);

    /// One untimed launch, which loads what the work needs.
    void try_out(const CheckedWork& work);

    /// Each step's `amount` per second, where `amount` is that of one launch.
    [[nodiscard]] std::vector<double> rate(const Pace& pace, double amount, const CheckedWork& work);

    /// Prints the values that `take` returns. After a wrong result or a missing ability it prints that
    /// under the same name instead, and the session goes on. Any other fault ends the session.
    void measure(std::string metric, std::string_view unit, Better better,
                 const std::function<std::vector<double>()>& take);

    /// For the record of the `measure` that is under way. `work` says what the digest was computed from.
    void set_digest(Word digest, std::string work);

    /// Prints a further metric, unless it has no values.
    void report(std::string metric, std::string_view unit, Better better, std::vector<double> values);

    /// Throws a `busy` fault if another process has come onto the GPU since the survey.
    void require_solitude() const;

private:
    static void require_none(const Mismatches& found, std::string_view what);

    Gpu gpu_;
    Progress& progress_;
    Stream stream_;
    Stopwatch stopwatch_;
    std::pair<std::string, std::string> digest_;
    DeviceBuffer mismatches_{sizeof(Mismatches)};
};

}  // namespace fleetvet::microbench
