/* benchmark:
summary: Products, memory, NVLink and PCIe all at once on every GPU, to try shared uplinks and cooling
hardware: gpu
timeout: 15m
parameters:
  duration: {kind: duration, summary: of the load; at most 10 minutes}
  steps: {kind: count, summary: how many samples it is cut into}
  size: {kind: size, summary: of each copy}
shares: [load, gpus]
*/

#include <algorithm>
#include <array>

#include "core/base/error.hpp"
#include "microbench/gpu/copies.hpp"
#include "microbench/gpu/load/joint_load.hpp"
#include "microbench/gpu/load/load_product.hpp"
#include "microbench/gpu/load/load_sensors.hpp"
#include "microbench/gpu/runtime/buffer_size.hpp"

namespace fleetvet::microbench {
namespace {

using namespace std::chrono_literals;

struct StressPlan {
    Duration duration;
    std::size_t steps;
    std::size_t size_bytes;
    LoadProduct product;

    [[nodiscard]] std::string timed(const std::string& metric) const {
        return fmt::format("{}_{:g}s", metric, to_seconds(duration));
    }

    /// Runs `batch` over and over, and gives its `amount` per second in each step. `batch` returns its
    /// seconds, and is told whether it is a step's first. Steps go by the host's clock, so that all loads end
    /// together.
    [[nodiscard]] std::vector<double> sustain(const Rendezvous& others, double amount,
                                              const std::function<double(bool)>& batch) const {
        const LoadClock::time_point start = others.start();
        const LoadClock::duration step = LoadClock::duration{duration} / static_cast<LoadClock::rep>(steps);
        std::vector<double> rates;
        do {
            const LoadClock::time_point end = start + step * ((LoadClock::now() - start) / step + 1);
            double seconds = batch(true);
            double batches = 1;
            for (; LoadClock::now() < end; ++batches) seconds += batch(false);
            rates.push_back(amount * batches / seconds);
        } while (LoadClock::now() < start + step * static_cast<LoadClock::rep>(steps));
        others.finish();
        return rates;
    }
};

// The products and the memory's copies share multiprocessors as the GPU sees fit, so their rates are context.
// The clock and the slowdowns say how the GPU bears them.

void stress_compute(GpuSession& session, const Rendezvous& others, const StressPlan& plan) {
    const Precision& precision = plan.product.precision(session.gpu());
    const GemmShape shape = plan.product.shape(session.gpu());
    const std::string metric = plan.timed(gemm_metric(precision, shape));
    session.progress().set_metric(metric);
    Blas blas(session);
    Gemm gemm(blas, precision, shape, CheckedWork::max_outputs);
    LoadSensors sensors(session.gpu());
    const double amount = shape.operations() / 1e12 * static_cast<double>(gemm.outputs());
    std::vector<double> rates = plan.sustain(others, amount, [&](bool is_first) {
        return gemm.time(gemm.outputs(), [&] {
            if (is_first) sensors.sample();
        });
    });
    session.report(metric, precision.unit(), Better::unknown, std::move(rates));
    sensors.report(session);
}

/// Copies that end in the session's own GPU, where checking them takes little time from the products.
class InboundCopies {
public:
    InboundCopies(GpuSession& session, const StressPlan& plan, std::string_view route, Mover mover, Word seed)
        : session_(session),
          plan_(plan),
          payload_{plan.size_bytes, seed},
          metric_(plan.timed(payload_.metric(route, mover))) {
        session.progress().set_metric(metric_);
    }

    [[nodiscard]] const Payload& payload() const { return payload_; }

    /// `queue` is given the target, and moves the payload `crossings` times.
    void sustain(const Rendezvous& others, const std::string& what, double crossings, Better better,
                 const std::function<void(void*)>& queue) const {
        const auto buffers = make_buffers<DeviceBuffer>(
            CheckedWork::outputs_within(session_.gpu().memory_bytes / 16, plan_.size_bytes),
            plan_.size_bytes);
        const std::vector<void*> targets = addresses_of(buffers);
        const CheckedWork work{
            targets.size(), [&](std::size_t output) { queue(targets[output]); },
            [&](std::size_t count) { payload_.verify(session_, std::span(targets).first(count), what); }};
        payload_.spoil(session_, targets);
        session_.try_out(work);
        const double amount = payload_.gigabytes() * crossings * static_cast<double>(work.outputs);
        session_.report(metric_, "GB/s", better, plan_.sustain(others, amount, [&](bool) {
            return session_.time(work, work.outputs);
        }));
    }

private:
    GpuSession& session_;
    const StressPlan& plan_;
    Payload payload_;
    std::string metric_;
};

void stress_memory(GpuSession& session, const Rendezvous& others, const StressPlan& plan) {
    const InboundCopies copies(session, plan, "memory", Mover::kernel, 1);
    const DeviceBuffer source(plan.size_bytes);
    copies.payload().fill(session, source.as());
    copies.sustain(others, "the copy within the device", 2, Better::unknown, [&](void* target) {
        copies.payload().queue(session.gpu(), Mover::kernel, target, source.as(), session.stream());
    });
}

/// While one copy goes to the host, the one before it comes back.
void stress_host_link(GpuSession& session, const Rendezvous& others, const StressPlan& plan) {
    const InboundCopies copies(session, plan, "bidir", Mover::copy_engine, 2);
    const DeviceBuffer source(plan.size_bytes);
    std::array on_host{PinnedBuffer(plan.size_bytes), PinnedBuffer(plan.size_bytes)};
    const Stream side = make_stream();
    const StreamJoin fork;
    const StreamJoin join;
    const auto copy = [&](void* to, const void* from, cudaStream_t stream) {
        copies.payload().queue(session.gpu(), Mover::copy_engine, to, from, stream);
    };
    copies.payload().fill(session, source.as());
    copy(on_host[0].as(), source.as(), session.stream());
    copies.sustain(others, "the copy to the host and back", 2, Better::higher, [&](void* target) {
        fork(side.get(), session.stream());
        copy(target, on_host[0].as(), session.stream());
        copy(on_host[1].as(), source.as(), side.get());
        join(session.stream(), side.get());
        std::swap(on_host[0], on_host[1]);
    });
}

/// Access is needed both ways, and can be given only once. Two GPUs that copy from each other each give half.
void stress_peer_link(GpuSession& session, const Rendezvous& others, const StressPlan& plan, const Gpu& peer,
                      bool is_mutual) {
    const InboundCopies copies(session, plan, "p2p", Mover::copy_engine, 3);
    check(cudaSetDevice(peer.ordinal), "cudaSetDevice");
    const DeviceBuffer source(plan.size_bytes);
    std::optional<PeerAccess> back;
    if (!is_mutual) back.emplace(peer, session.gpu());
    const PeerAccess forth(session.gpu(), peer);
    copies.payload().fill(session, source.as());
    copies.sustain(others, "the copy from " + peer.identity.name, 1, Better::higher, [&](void* target) {
        copies.payload().queue(session.gpu(), Mover::copy_engine, target, source.as(), session.stream());
    });
}

/// The next GPU that `gpus[index]` has an NVLink to, or `index` if none. A copy between
/// other peers would only take from the PCIe links that are loaded already.
std::size_t next_on_nvlink(const std::vector<Gpu>& gpus, std::size_t index) {
    std::size_t next = (index + 1) % gpus.size();
    while (next != index && !are_on_nvlink(gpus[index], gpus[next])) next = (next + 1) % gpus.size();
    return next;
}

}  // namespace

void run_gpu_stress(const Parameters& parameters) {
    StressPlan plan{bounded_duration(parameters, 120s, 10min), parameters.count("steps", 60),
                    buffer_size(parameters), LoadProduct(parameters)};
    if (plan.steps > static_cast<std::size_t>(plan.duration / 10ms))
        throw Error("a step must last for 10 ms or more");
    const std::vector<Gpu> gpus = gpus_to_measure(parameters);
    if (gpus.empty()) return;
    if (plan.size_bytes == 0)
        plan.size_bytes = std::ranges::min(gpus, {}, &Gpu::memory_bytes).fitting(256 << 20, 128);
    std::vector<JointTask> tasks;
    for (std::size_t index = 0; index < gpus.size(); ++index) {
        for (const auto load : {stress_compute, stress_memory, stress_host_link}) {
            tasks.push_back({gpus[index], [=](GpuSession& session, const Rendezvous& others) {
                                 load(session, others, plan);
                             }});
        }
        const std::size_t next = next_on_nvlink(gpus, index);
        if (next == index) continue;
        const auto load = [plan, peer = gpus[next], is_mutual = next_on_nvlink(gpus, next) == index](
                              GpuSession& session, const Rendezvous& others) {
            stress_peer_link(session, others, plan, peer, is_mutual);
        };
        tasks.push_back({gpus[index], load, gpus[next]});
    }
    run_jointly(parameters, tasks);
}

}  // namespace fleetvet::microbench
