/* benchmark:
summary: Device memory bandwidth, and pattern tests of the free memory
hardware: gpu
timeout: 5m
parameters:
  size: {kind: size, summary: of each of the three arrays}
  pattern_share: {kind: number, summary: the share of the free memory that is tested}
  pattern_passes: {kind: count, summary: how often the patterns and the inversions are tested}
  tests: {kind: list, summary: of the free memory, choices: [patterns, inversions, retention]}
  retention: {kind: duration, summary: how long data lies untouched; it does so twice}
shares: [pace, steps, gpus]
*/

#include <algorithm>
#include <bit>
#include <span>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/gpu/memory_patterns.hpp"
#include "microbench/gpu/runtime/buffer_size.hpp"
#include "microbench/gpu/runtime/executor.hpp"

namespace fleetvet::microbench {
namespace {

constexpr std::size_t gibibyte = std::size_t{1} << 30;

/// Twice this still ends within the benchmark's timeout.
constexpr Duration max_retention = std::chrono::minutes{2};

struct StreamArrays {
    std::size_t size_bytes;
    std::size_t outputs;
    DeviceBuffer a{size_bytes};
    DeviceBuffer b{size_bytes};
    std::vector<DeviceBuffer> out = make_buffers<DeviceBuffer>(outputs, size_bytes);

    [[nodiscard]] SeriesKernel series(const DeviceBuffer& array, float p, float q) const {
        return {array.as<float>(), size_bytes / sizeof(float), 0, p, q};
    }
};

/// Counts the bytes read and the bytes written.
template <StreamOperation Operation>
void measure_stream(GpuSession& session, const Pace& pace, const StreamArrays& arrays,
                    std::string_view name) {
    using Kernel = StreamKernel<Operation>;
    session.measure(fmt::format("{}_{}", name, format_size(arrays.size_bytes)), "GB/s", Better::higher, [&] {
        const auto queue = [&](std::size_t output) {
            const Kernel kernel{arrays.out[output].as<Quad>(), arrays.a.as<Quad>(), arrays.b.as<Quad>(),
                                arrays.size_bytes / sizeof(Quad)};
            session.launch(kernel, kernel.count / Kernel::quads_per_thread);
        };
        const auto poison = [&](std::size_t count) {
            for (const DeviceBuffer& out : std::span(arrays.out).first(count))
                session.poison(out.as(), arrays.size_bytes);
        };
        const auto verify = [&](std::size_t count) {
            std::vector<SeriesKernel> expected;
            for (const DeviceBuffer& out : std::span(arrays.out).first(count))
                expected.push_back(arrays.series(out, Kernel::a_factor, Kernel::b_factor));
            session.verify(expected, fmt::format("the {}", name));
            poison(count);
        };
        poison(arrays.outputs);
        const double gigabytes = static_cast<double>(arrays.size_bytes) * (Kernel::reads_b ? 3 : 2) / 1e9;
        return session.rate(pace, gigabytes, {arrays.outputs, queue, verify});
    });
}

void measure_bandwidth(GpuSession& session, const Pace& pace, std::size_t size_bytes) {
    const StreamArrays arrays{size_bytes,
                              CheckedWork::outputs_within(session.gpu().memory_bytes / 4, size_bytes)};
    const std::size_t threads = std::min(size_bytes / sizeof(float), session.full_grid());
    session.launch(arrays.series(arrays.a, 1, 0), threads);
    session.launch(arrays.series(arrays.b, 0, 1), threads);
    measure_stream<StreamOperation::copy>(session, pace, arrays, "copy");
    measure_stream<StreamOperation::scale>(session, pace, arrays, "scale");
    measure_stream<StreamOperation::add>(session, pace, arrays, "add");
    measure_stream<StreamOperation::triad>(session, pace, arrays, "triad");
}

}  // namespace

void run_gpu_memory(const Parameters& parameters) {
    using namespace std::chrono_literals;
    const Pace pace = Pace::from(parameters, {{20, 200, 1s}, 10ms, 100ms});
    const std::size_t size_bytes = buffer_size(parameters);
    const std::size_t passes = parameters.count("pattern_passes", 2);
    const double share = parameters.number("pattern_share", 0.9);
    if (share <= 0 || share > 1) throw Error("pattern_share must be above 0 and at most 1, not {}", share);
    const std::set<std::string> tests =
        parameters.choices("tests", "patterns", {"patterns", "inversions", "retention"});
    const Duration retention = parameters.duration("retention", 15s);
    if (retention > max_retention) throw Error("retention may be at most {}", format_duration(max_retention));

    PerGpuExecutor(parameters).run(gpus_to_measure(parameters), [=](GpuSession& session) {
        const Gpu& gpu = session.gpu();
        const std::size_t beyond_cache = std::max(gibibyte, std::bit_ceil(8 * gpu.l2_bytes));
        measure_bandwidth(session, pace, size_bytes != 0 ? size_bytes : gpu.fitting(beyond_cache, 8));
        std::vector<double> tested;
        session.measure("pattern_errors", "count", Better::lower, [&] {
            MemoryTest memory(session, share);
            tested = {static_cast<double>(memory.size_bytes()) / gibibyte};
            for (Word pass = 1; pass <= passes; ++pass) {
                if (tests.contains("patterns")) memory.test_patterns(pass);
                if (tests.contains("inversions")) memory.test_moving_inversions(pass);
            }
            if (tests.contains("retention")) memory.test_retention(retention);
            return std::vector<double>{0};
        });
        session.report("pattern_tested", "GiB", Better::unknown, tested);
    });
}

}  // namespace fleetvet::microbench
