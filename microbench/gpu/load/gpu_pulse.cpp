/* benchmark:
summary: Full load and none in turn, on all GPUs in step, to try the power supplies
hardware: gpu
timeout: 10m
parameters:
  duration: {kind: duration, summary: of all the pulses together; at most 5 minutes}
  periods: {kind: list, summary: "each from the start of a pulse to that of the next, such as 200ms"}
shares: [load, gpus]
*/

#include <algorithm>

#include "core/base/error.hpp"
#include "microbench/gpu/load/joint_load.hpp"
#include "microbench/gpu/load/load_product.hpp"
#include "microbench/gpu/load/load_sensors.hpp"

namespace fleetvet::microbench {
namespace {

using namespace std::chrono_literals;

/// Pulses at one period, each of which lasts for half of it.
struct PulseTrain {
    Duration period;
    Duration::rep pulses;

    /// Pulses are reported in so many groups at most.
    static constexpr Duration::rep max_steps = 40;

    [[nodiscard]] Duration length() const { return period * pulses; }
};

std::vector<PulseTrain> pulse_trains(const Parameters& parameters) {
    const Duration duration = bounded_duration(parameters, 60s, 5min);
    // A pulse must hold a product or two. The longer periods are those of training steps.
    std::set<Duration> periods;
    for (const std::string& text : parameters.list("periods", "20ms,200ms,2s"))
        periods.insert(parse_duration(text));
    if (periods.empty() || *periods.begin() < 10ms) throw Error("periods must each be 10 ms or more");
    std::vector<PulseTrain> trains;
    for (const Duration period : periods) {
        trains.push_back({period, duration / std::ssize(periods) / period});
        if (trains.back().pulses < 2) {
            throw Error("a duration of {} leaves no time for two pulses of {}", format_duration(duration),
                        format_duration(period));
        }
    }
    return trains;
}

struct PulseSteps {
    std::vector<double> products_per_second;  ///< While loaded.
    std::vector<double> lag_ms;               ///< How late the latest pulse of the step began.
};

/// A GPU that falls behind leaves pulses out, so that it is in step again and ends on time.
PulseSteps run_pulses(GpuSession& session, Gemm& gemm, const PulseTrain& train, LoadClock::time_point start,
                      std::size_t batch, LoadSensors& sensors) {
    PulseSteps result;
    const Duration::rep steps = std::min(train.pulses, PulseTrain::max_steps);
    Duration::rep pulse = 0;
    while (pulse < train.pulses) {
        const Duration::rep step = pulse * steps / train.pulses;
        std::size_t products = 0;
        double seconds = 0;
        std::chrono::duration<double, std::milli> lag{};
        while (pulse * steps / train.pulses == step) {
            const LoadClock::time_point begin = start + train.period * pulse;
            session.progress().rest_until(begin);
            lag = std::max<decltype(lag)>(lag, LoadClock::now() - begin);
            do {
                seconds += products == 0 ? gemm.time(batch, [&] { sensors.sample(); }) : gemm.time(batch);
                products += batch;
            } while (LoadClock::now() < begin + train.period / 2);
            pulse = (LoadClock::now() - start) / train.period + 1;
        }
        result.products_per_second.push_back(static_cast<double>(products) / seconds);
        result.lag_ms.push_back(lag.count());
    }
    return result;
}

void pulse_gpu(GpuSession& session, const Rendezvous& others, const LoadProduct& product,
               const std::vector<PulseTrain>& trains) {
    const Precision& precision = product.precision(session.gpu());
    const GemmShape shape = product.shape(session.gpu());
    const auto metric_of = [&](const PulseTrain& train) {
        return fmt::format("{}_{}ms", gemm_metric(precision, shape), train.period / 1ms);
    };
    session.progress().set_metric(metric_of(trains.front()));
    Blas blas(session);
    Gemm gemm(blas, precision, shape, Stopwatch::max_launches);
    // A batch cannot be cut short, so a pulse overruns by up to a quarter.
    std::vector<std::size_t> batches(trains.size());
    std::ranges::transform(trains, batches.begin(), [&](const PulseTrain& train) {
        return launches_per_step(train.period / 8, gemm.outputs(),
                                 [&](std::size_t count) { return gemm.time(count); });
    });
    LoadSensors sensors(session.gpu());
    std::vector<double> lags_ms;
    LoadClock::time_point start = others.start();
    for (std::size_t index = 0; index < trains.size(); start += trains[index++].length()) {
        session.progress().set_metric(metric_of(trains[index]));
        PulseSteps steps = run_pulses(session, gemm, trains[index], start, batches[index], sensors);
        for (double& rate : steps.products_per_second) rate *= shape.operations() / 1e12;
        session.report(metric_of(trains[index]), precision.unit(), Better::higher,
                       std::move(steps.products_per_second));
        std::ranges::copy(steps.lag_ms, std::back_inserter(lags_ms));
    }
    others.finish();
    session.report("lag", "ms", Better::unknown, std::move(lags_ms));
    // A sample falls at a pulse's start, when the clock may be anywhere between idle and loaded.
    sensors.report(session, Better::unknown);
}

}  // namespace

void run_gpu_pulse(const Parameters& parameters) {
    const std::vector<PulseTrain> trains = pulse_trains(parameters);
    const LoadProduct product(parameters);
    std::vector<JointTask> tasks;
    for (const Gpu& gpu : gpus_to_measure(parameters)) {
        tasks.push_back({gpu, [=](GpuSession& session, const Rendezvous& others) {
                             pulse_gpu(session, others, product, trains);
                         }});
    }
    run_jointly(parameters, tasks);
}

}  // namespace fleetvet::microbench
