/* benchmark:
summary: Copies to and from pinned host memory, and between GPUs
hardware: gpu
timeout: 15m
parameters:
  size: {kind: size, summary: of each copy}
  links: {kind: list, summary: which copies, choices: [host, peer]}
  methods: {kind: list, summary: by copy engine or by kernel, choices: [ce, sm]}
shares: [pace, steps, gpus]
*/

#include <algorithm>
#include <map>

#include "microbench/gpu/copies.hpp"
#include "microbench/gpu/runtime/buffer_size.hpp"
#include "microbench/gpu/runtime/executor.hpp"

namespace fleetvet::microbench {
namespace {

struct CopyPlan {
    Pace pace;
    std::size_t size_bytes;
    std::vector<Mover> movers;
};

/// Both directions between a GPU and pinned host memory.
class HostLink {
public:
    HostLink(GpuSession& session, const CopyPlan& plan) : session_(session), plan_(plan) {
        up_.pattern_at(host_source_.as())({0, 1});
        down_.fill(session, device_source_.as());
        for (const PinnedBuffer& target : on_host_) host_targets_.push_back(target.on_device());
    }

    void measure(std::string_view route, Mover mover, bool up, bool down) {
        session_.measure(up_.metric(route, mover), "GB/s", Better::higher, [&] {
            if (up) up_.spoil(session_, device_targets_);
            if (down) down_.spoil(session_, host_targets_);
            const auto verify = [&](std::size_t count) {
                if (up)
                    up_.verify(session_, std::span(device_targets_).first(count), "the copy to the device");
                if (down)
                    down_.verify(session_, std::span(host_targets_).first(count), "the copy to the host");
            };
            return session_.rate(
                plan_.pace, up_.gigabytes() * (up && down ? 2 : 1),
                {outputs_, [&](std::size_t output) { queue(mover, up, down, output); }, verify});
        });
    }

    /// An idle GPU may lower its link to save power, so this reads it during a copy.
    void report_link_under_load() {
        const Gpu& gpu = session_.gpu();
        if (!gpu.nvml) return;
        nvml::Answer width;
        nvml::Answer generation;
        static_cast<void>(session_.time([&] { queue(Mover::copy_engine, true, false, 0); }, {},
                                        [&] {
                                            width = gpu.nvml->read(nvml::pcie_width, gpu.identity.handle);
                                            generation =
                                                gpu.nvml->read(nvml::pcie_generation, gpu.identity.handle);
                                        }));
        if (width) session_.report("pcie_width", "lanes", Better::higher, {width.value});
        if (generation) session_.report("pcie_generation", "generation", Better::higher, {generation.value});
    }

private:
    /// Pinned memory is slow to allocate, and the host's to spare. Two copies of the usual size fill a step.
    static constexpr std::size_t pinned_room_bytes = 512 << 20;

    void queue(Mover mover, bool up, bool down, std::size_t output) {
        const auto reach = [&](const PinnedBuffer& host) {
            return mover == Mover::kernel ? host.on_device() : host.as();
        };
        cudaStream_t main = session_.stream();
        cudaStream_t down_stream = up ? side_.get() : main;
        if (up && down) fork_(down_stream, main);
        if (up) up_.queue(session_.gpu(), mover, device_targets_[output], reach(host_source_), main);
        if (down)
            down_.queue(session_.gpu(), mover, reach(on_host_[output]), device_source_.as(), down_stream);
        if (up && down) join_(main, down_stream);
    }

    GpuSession& session_;
    const CopyPlan& plan_;
    Payload up_{plan_.size_bytes, 1};
    Payload down_{plan_.size_bytes, 2};
    std::size_t outputs_ = CheckedWork::outputs_within(
        std::min(pinned_room_bytes, session_.gpu().memory_bytes / 8), up_.size_bytes);
    PinnedBuffer host_source_{up_.size_bytes};
    DeviceBuffer device_source_{down_.size_bytes};
    std::vector<DeviceBuffer> on_device_ = make_buffers<DeviceBuffer>(outputs_, up_.size_bytes);
    std::vector<PinnedBuffer> on_host_ = make_buffers<PinnedBuffer>(outputs_, down_.size_bytes);
    std::vector<void*> device_targets_ = addresses_of(on_device_);
    std::vector<void*> host_targets_;
    Stream side_ = make_stream();
    StreamJoin fork_;
    StreamJoin join_;
};

/// GPUs of one NUMA node share its memory and often a PCIe switch, so they take turns.
void measure_host_links(PerGpuExecutor& scan_runner, const std::vector<Gpu>& gpus, const CopyPlan& plan) {
    const bool placed = std::ranges::all_of(gpus, [](const Gpu& gpu) { return gpu.numa_node >= 0; });
    std::map<int, std::size_t> turns_taken;
    std::map<std::size_t, std::vector<Gpu>> rounds;
    for (const Gpu& gpu : gpus) rounds[turns_taken[placed ? gpu.numa_node : 0]++].push_back(gpu);
    for (const auto& [turn, round] : rounds) {
        scan_runner.run(round, [plan](GpuSession& session) {
            HostLink link(session, plan);
            for (const Mover mover : plan.movers) {
                link.measure("h2d", mover, true, false);
                link.measure("d2h", mover, false, true);
                link.measure("bidir", mover, true, true);
            }
            link.report_link_under_load();
        });
    }
}

/// The session's GPU writes into its peer's memory.
void measure_peer_link(GpuSession& session, const Gpu& peer, const CopyPlan& plan) {
    const Gpu& gpu = session.gpu();
    for (const Mover mover : plan.movers) {
        const Payload payload{plan.size_bytes,
                              3 + static_cast<Word>(gpu.ordinal) * 2 + (mover == Mover::kernel ? 1 : 0)};
        session.measure(payload.metric("p2p", mover), "GB/s", Better::higher, [&] {
            if (!are_peers(gpu, peer)) {
                throw GpuFault(Outcome::unsupported, "{} has no peer access to {}", gpu.identity.name,
                               peer.identity.name);
            }
            const DeviceBuffer source(plan.size_bytes);
            const PeerAccess back(peer, gpu);
            const auto buffers = make_buffers<DeviceBuffer>(
                CheckedWork::outputs_within(peer.memory_bytes / 8, plan.size_bytes), plan.size_bytes);
            const PeerAccess forth(gpu, peer);
            const std::vector<void*> targets = addresses_of(buffers);
            payload.fill(session, source.as());
            payload.spoil(session, targets);
            return session.rate(plan.pace, payload.gigabytes(),
                                {targets.size(),
                                 [&](std::size_t output) {
                                     payload.queue(gpu, mover, targets[output], source.as(),
                                                   session.stream());
                                 },
                                 [&](std::size_t count) {
                                     payload.verify(session, std::span(targets).first(count),
                                                    "the copy to " + peer.identity.name);
                                 }});
        });
        check(cudaSetDevice(gpu.ordinal), "cudaSetDevice");
    }
}

/// Pairs joined by NVLink run beside other such pairs that share no
/// GPU with them. Any other pair may share a PCIe link with the next, and runs alone.
std::vector<std::vector<GpuTask>> peer_rounds(const std::vector<Gpu>& gpus, const CopyPlan& plan) {
    std::vector<std::vector<GpuTask>> shared;
    std::vector<std::vector<GpuTask>> alone;
    for (const Gpu& from : gpus) {
        for (const Gpu& to : gpus) {
            if (from.ordinal == to.ordinal) continue;
            const GpuTask task{from,
                               [to, plan](GpuSession& session) { measure_peer_link(session, to, plan); }, to};
            if (!are_on_nvlink(from, to)) {
                alone.push_back({task});
                continue;
            }
            const auto clashes = [&](const GpuTask& other) {
                return other.gpu.ordinal == from.ordinal || other.gpu.ordinal == to.ordinal ||
                       other.peer->ordinal == from.ordinal || other.peer->ordinal == to.ordinal;
            };
            const auto round = std::ranges::find_if(shared, [&](const std::vector<GpuTask>& tasks) {
                return std::ranges::none_of(tasks, clashes);
            });
            (round != shared.end() ? *round : shared.emplace_back()).push_back(task);
        }
    }
    shared.insert(shared.end(), alone.begin(), alone.end());
    return shared;
}

}  // namespace

void run_gpu_copy(const Parameters& parameters) {
    using namespace std::chrono_literals;
    CopyPlan plan{Pace::from(parameters, {{20, 60, 500ms}, 5ms, 30ms}), buffer_size(parameters)};
    const std::set<std::string> links = parameters.choices("links", "host,peer", {"host", "peer"});
    for (const std::string& method : parameters.choices("methods", "ce,sm", {"ce", "sm"}))
        plan.movers.push_back(method == "ce" ? Mover::copy_engine : Mover::kernel);

    PerGpuExecutor scan_runner(parameters);
    const std::vector<Gpu> gpus = gpus_to_measure(parameters);
    if (gpus.empty()) return;
    if (plan.size_bytes == 0)
        plan.size_bytes = std::ranges::min(gpus, {}, &Gpu::memory_bytes).fitting(256 << 20, 16);
    if (links.contains("host")) measure_host_links(scan_runner, gpus, plan);
    if (!links.contains("peer")) return;
    for (const std::vector<GpuTask>& round : peer_rounds(gpus, plan)) scan_runner.run(round);
}

}  // namespace fleetvet::microbench
