/* benchmark:
summary: Sustained matrix products, with clocks, heat and slowdowns
hardware: gpu
timeout: 15m
parameters:
  duration: {kind: duration, summary: of the load; the timeout must be longer}
  steps: {kind: count, summary: how many samples it is cut into}
shares: [load, gpus]
*/

#include <algorithm>

#include "core/base/error.hpp"
#include "microbench/gpu/load/load_product.hpp"
#include "microbench/gpu/load/load_sensors.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {
namespace {

/// Every step is kept, the slow ones above all, and the run never stops early.
std::vector<double> burn(Gemm& gemm, double work, Duration duration, std::size_t steps,
                         LoadSensors& sensors) {
    const double step_seconds = to_seconds(duration) / static_cast<double>(steps);
    const std::size_t batch = launches_per_step(duration / static_cast<Duration::rep>(steps), gemm.outputs(),
                                                [&](std::size_t count) { return gemm.time(count); });
    std::vector<double> rates;
    double elapsed = 0;
    while (rates.size() < steps) {
        double seconds = gemm.time(batch, [&] { sensors.sample(); });
        std::size_t products = batch;
        for (; elapsed + seconds < step_seconds * static_cast<double>(rates.size() + 1); products += batch) {
            seconds += gemm.time(batch);
        }
        elapsed += seconds;
        rates.push_back(work * static_cast<double>(products) / seconds);
    }
    return rates;
}

}  // namespace

void run_gpu_burn(const Parameters& parameters) {
    const Duration duration = parameters.duration("duration", std::chrono::seconds{120});
    const std::size_t steps = parameters.count("steps", 120);
    const LoadProduct product(parameters);
    if (duration < std::chrono::seconds{1}) throw Error("a burn's duration must be at least 1s");

    PerGpuExecutor(parameters).run(gpus_to_measure(parameters), [=](GpuSession& session) {
        const Gpu& gpu = session.gpu();
        const Precision& precision = product.precision(gpu);
        const GemmShape shape = product.shape(gpu);
        Blas blas(session);
        LoadSensors sensors(gpu);
        const std::string metric =
            fmt::format("{}_{:g}s", gemm_metric(precision, shape), to_seconds(duration));
        session.measure(metric, precision.unit(), Better::higher, [&] {
            Gemm gemm(blas, precision, shape, Stopwatch::max_launches);
            return burn(gemm, shape.operations() / 1e12, duration, steps, sensors);
        });
        sensors.report(session);
    });
}

}  // namespace fleetvet::microbench
