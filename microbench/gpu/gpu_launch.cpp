/* benchmark:
summary: Kernel launch latency, by event and by wall clock
hardware: gpu
timeout: 5m
shares: [steps, gpus]
*/

#include "core/stats/ecdf.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {
namespace {

/// Launches the smallest kernel, and proves afterwards that each launch ran.
class Ticker {
public:
    explicit Ticker(GpuSession& session) : session_(session) {
        session.copy(ticks_.as(), &launched_, sizeof launched_);
    }

    void launch() {
        session_.launch(TickKernel{ticks_.as<Word>()}, 1);
        ++launched_;
    }

    [[nodiscard]] std::vector<double> verified(std::vector<double> values) {
        Word ran = 0;
        session_.copy(&ran, ticks_.as(), sizeof ran);
        if (ran != launched_)
            throw WrongResult(fmt::format("{} kernels were launched, and {} ran", launched_, ran));
        return values;
    }

private:
    GpuSession& session_;
    DeviceBuffer ticks_{sizeof(Word)};
    Word launched_ = 0;
};

/// The device's time from one queued kernel to the next.
double event_microseconds(GpuSession& session, Ticker& ticker) {
    const double seconds = session.time([&] {
        for (std::size_t i = 0; i < Stopwatch::max_launches; ++i) ticker.launch();
    });
    return seconds * 1e6 / Stopwatch::max_launches;
}

/// The host's time to launch a kernel and see it finish: the median of a few.
double wall_microseconds(GpuSession& session, Ticker& ticker) {
    std::vector<double> times(51);
    for (double& time : times) {
        const auto start = std::chrono::steady_clock::now();
        ticker.launch();
        session.synchronize();
        time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    }
    return median_of(times);
}

}  // namespace

void run_gpu_launch(const Parameters& parameters) {
    const StepBounds bounds = parameters.step_bounds({100, 400, std::chrono::seconds{1}});
    const GpuWork work = [bounds](GpuSession& session) {
        const auto measure = [&](const char* metric, double (*step)(GpuSession&, Ticker&)) {
            session.measure(metric, "us", Better::lower, [&] {
                Ticker ticker(session);
                static_cast<void>(step(session, ticker));
                return ticker.verified(measure_steps(bounds, [&] { return step(session, ticker); }));
            });
        };
        measure("event_latency", event_microseconds);
        measure("wall_latency", wall_microseconds);
    };
    // One GPU at a time, since launches share the driver's locks.
    PerGpuExecutor scan_runner(parameters);
    for (const Gpu& gpu : gpus_to_measure(parameters)) scan_runner.run({gpu}, work);
}

}  // namespace fleetvet::microbench
