/* benchmark:
summary: "InfiniBand and RoCE on all rails: loopback, or between two nodes"
hardware: rdma
timeout: 10m
parameters:
  operations: {kind: list, summary: verbs, choices: [write, read, send]}
  sizes: {kind: list of sizes, summary: of the messages}
  memory: {kind: list, summary: "the host's, or the nearest GPU's", choices: [host, gpu]}
  queue_pairs: {kind: count, summary: on each rail}
  depth: {kind: count, summary: messages in flight on each queue pair}
  ports: {kind: list, summary: names or patterns; a ^ in front leaves them out}
  service_level: {kind: number, summary: "by default NCCL_IB_SL, or 0"}
  traffic_class: {kind: number, summary: "by default NCCL_IB_TC, or 0"}
shares: [pairs, steps, members]
*/

#include <sys/resource.h>

#include <algorithm>
#include <thread>

#include "core/base/text.hpp"
#include "microbench/network/wire.hpp"
#include "microbench/rdma/rails.hpp"
#include "microbench/rdma/transfers.hpp"
#include "microbench/worker/fault.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/devices/nccl_settings.hpp"
#include "platform/devices/pci.hpp"

namespace fleetvet::microbench {
namespace {

using namespace std::chrono_literals;

/// A card may deliver a smaller message inside its completion, from where the CPU cannot copy it to a GPU.
constexpr std::size_t smallest_bytes = 128;
constexpr std::size_t largest_bytes = std::size_t{1} << 30;
constexpr std::size_t max_depth = 4096;
constexpr std::size_t page_bytes = 4096;

const std::vector<std::string>& verb_names() {
    static const std::vector<std::string> names{"write", "read", "send"};
    return names;
}

/// By default what NCCL is told to use, so that the test travels as jobs do.
std::uint8_t class_number(const Parameters& parameters, const char* name, const platform::Variables& nccl,
                          const char* variable, int most) {
    const std::string text = parameters.text(name, "");
    const std::int64_t number = text.empty() ? platform::nccl_number(nccl, variable, most).value_or(0)
                                             : parse_integer(text).value_or(-1);
    if (number < 0 || number > most) throw Error("{} must be from 0 to {}, not {}", name, most, quoted(text));
    return static_cast<std::uint8_t>(number);
}

struct Sweep {
    Sweep(const Parameters& parameters, const platform::Variables& nccl)
        : plan(PairPlan::from(parameters, {.min_steps = 30, .max_steps = 50, .max_time = 1s}, 20ms)),
          service{class_number(parameters, "service_level", nccl, "NCCL_IB_SL", 15),
                  class_number(parameters, "traffic_class", nccl, "NCCL_IB_TC", UINT8_MAX)},
          tables(TableChoice::from(nccl)),
          memories(chosen_from(parameters, "memory", {"host", "gpu"})),
          insists_on_gpu(!parameters.text("memory", "").empty()) {
        const std::size_t queue_pairs = parameters.count("queue_pairs", 2);
        if (queue_pairs > max_queue_pairs)
            throw Error("queue_pairs is at most {}, not {}", max_queue_pairs, queue_pairs);
        for (const std::string& name : chosen_from(parameters, "operations", verb_names())) {
            verbs.push_back(static_cast<Verb>(std::ranges::find(verb_names(), name) - verb_names().begin()));
            for (const std::string& size : parameters.list("sizes", "4KiB,64KiB,1MiB")) {
                const std::size_t size_bytes = parse_size_bytes(size);
                if (size_bytes < smallest_bytes || size_bytes > largest_bytes)
                    throw Error("sizes are from 128B to 1GiB, not {}", quoted(size));
                const std::size_t depth =
                    parameters.count("depth", std::clamp<std::size_t>((8 << 20) / size_bytes, 2, 128));
                if (depth > max_depth) throw Error("depth is at most {}, not {}", max_depth, depth);
                flows.push_back({verbs.back(), size_bytes, queue_pairs, depth});
                half_bytes = std::max(half_bytes, flows.back().footprint_bytes());
            }
        }
        if (flows.empty()) throw Error("sizes is empty");
        half_bytes = (half_bytes + page_bytes - 1) / page_bytes * page_bytes;
    }

    PairPlan plan;
    ServiceClass service;
    TableChoice tables;
    std::vector<std::string> memories;
    bool insists_on_gpu;  ///< Otherwise a node with no GPU says nothing of GPUDirect.
    std::vector<Verb> verbs;
    std::vector<Traffic> flows;
    std::size_t half_bytes = 0;
};

/// One end of a pair, or of a loopback. Every member goes through the same phases, whatever befalls its
/// rails.
class RdmaTest {
public:
    RdmaTest(Pair& pair, const Sweep& sweep, const Placement& placement,
             const std::vector<platform::RdmaPort>& ports)
        : pair_(pair), sweep_(sweep), placement_(placement), rails_(pair, placement, ports, sweep.tables) {}

    void run() {
        const auto wants = [&](std::string_view memory) {
            return std::ranges::count(sweep_.memories, memory) > 0;
        };
        if (sweep_.plan.latency || wants("host")) {
            provide([&](Rail& rail) {
                return host_region(*rail.card, placement_.allocate(rail.domain, 2 * sweep_.half_bytes));
            });
            rails_.report_troubles("");
        }
        if (sweep_.plan.latency) {
            for (const Verb verb : sweep_.verbs) latency(verb);
        }
        if (wants("host")) flows("host");
        // Last, since a rail that lacks GPUDirect drops out.
        if (wants("gpu") && (sweep_.plan.one_way || sweep_.plan.both_ways)) {
            provide([&](Rail& rail) { return gpu_region(*rail.card, rail.neighbours, sweep_.half_bytes); });
            if (!sweep_.insists_on_gpu &&
                platform::find_pci_gpus(platform::system_root(), nvidia_vendor).empty())
                rails_.abandon();
            rails_.report_troubles(metric(sweep_.flows.front(), "gpu", !sweep_.plan.one_way));
            flows("gpu");
        }
    }

private:
    [[nodiscard]] std::string stem(const Traffic& traffic) const {
        return fmt::format("{}{}_{}", pair_.is_loopback() ? "loopback_" : "",
                           verb_names().at(static_cast<std::size_t>(traffic.verb)),
                           format_size(traffic.size_bytes));
    }

    [[nodiscard]] std::string metric(const Traffic& traffic, std::string_view memory, bool both_ways) const {
        return fmt::format("{}_{}qp_{}_{}", stem(traffic), traffic.queue_pairs, memory,
                           both_ways ? "bibw" : "bw");
    }

    void provide(const std::function<std::unique_ptr<Region>(Rail&)>& region) {
        rails_.phase([&](Rail& rail) {
            rail.channel.reset();
            rail.region.reset();
            rail.region = region(rail);
            return "";
        });
    }

    /// Each metric has queue pairs of its own, so that nothing of the last one is still under way.
    void connect(const Traffic& traffic) {
        rails_.phase([&](Rail& rail) {
            rail.channel.reset();
            rail.channel = std::make_unique<Channel>(*rail.card, *rail.region, traffic);
            return to_bytes(rail.channel->address());
        });
        rails_.phase([&](Rail& rail) {
            rail.channel->connect(value_from<ChannelAddress>(rail.heard), sweep_.service);
            return "";
        });
    }

    /// After a phase that measured, in which a rail returned its steps.
    void settle(const std::function<void(Rail&)>& check) {
        rails_.phase(
            [&](Rail& rail) {
                rail.steps_heard = values_from<double>(rail.heard);
                drain(*rail.channel, sweep_.plan);
                return "";
            },
            [](Rail& rail) { serve(*rail.channel); });
        rails_.phase([&](Rail& rail) {
            check(rail);
            return "";
        });
    }

    void latency(Verb verb) {
        const Traffic traffic = ping_pong(verb);
        connect(traffic);
        if (pair_.leads()) {
            rails_.phase([&](Rail& rail) {
                return to_bytes(rail.steps = measure_latency(*rail.channel, sweep_.plan));
            });
        } else {
            rails_.phase([](Rail&) { return ""; }, [](Rail& rail) { echo(*rail.channel); });
        }
        settle([](Rail&) {});
        const std::string name = stem(traffic) + "_lat";
        rails_.report_troubles(name);
        rails_.report([&](const Rail& rail) {
            return latency_record(name, pair_.leads() ? rail.steps : rail.steps_heard);
        });
    }

    void flows(std::string_view memory) {
        for (const Traffic& traffic : sweep_.flows) {
            if (sweep_.plan.one_way) {
                flow(traffic, memory, pair_.leads(), !pair_.leads());
                if (!pair_.is_loopback()) flow(traffic, memory, !pair_.leads(), pair_.leads());
            }
            if (sweep_.plan.both_ways) flow(traffic, memory, true, true);
        }
    }

    /// `we_post` and `they_post` say which ends start transfers.
    void flow(const Traffic& traffic, std::string_view memory, bool we_post, bool they_post) {
        connect(traffic);
        if (we_post) {
            rails_.phase(
                [&](Rail& rail) {
                    return to_bytes(rail.steps = measure_bandwidth(*rail.channel, sweep_.plan));
                },
                [](Rail& rail) { pump(*rail.channel); });
        } else {
            rails_.phase([](Rail&) { return ""; }, [](Rail& rail) { serve(*rail.channel); });
        }
        settle([&](Rail& rail) {
            if ((traffic.verb == Verb::read ? we_post : they_post) && !rail.channel->sink_is_right())
                throw Fault(FaultKind::corruption, "the data that arrived is not what was sent");
        });
        const std::string name = metric(traffic, memory, we_post && they_post);
        rails_.report_troubles(name);
        if (!we_post) return;
        rails_.report([&](const Rail& rail) {
            return bandwidth_record(name,
                                    they_post ? sum_of_flows(rail.steps, rail.steps_heard) : rail.steps);
        });
    }

    Pair& pair_;
    const Sweep& sweep_;
    const Placement& placement_;
    Rails rails_;
};

void allow_locked_memory() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_MEMLOCK, &limit);  // registering says so if it is too little
}

/// The two ends are threads, and each rail's counterpart is the same port.
void run_loopback(const Sweep& sweep, const std::function<void(Pair&)>& work) {
    std::jthread follower;
    auto [near, far] = Rendezvous::local_pair();
    follower = std::jthread([&, end = std::move(far)]() mutable {
        try {
            Pair pair(std::move(end), {}, sweep.plan.patience());
            work(pair);
        } catch (const std::exception& error) {
            // The leader finds the connection closed, and prints the record.
            fmt::print(stderr, "{}\n", error.what());
        }
    });
    try {
        Pair pair(std::move(near), {}, sweep.plan.patience());
        work(pair);
    } catch (const Fault& fault) {
        emit(fault.record());
    }
}

}  // namespace

void run_rdma(const Parameters& parameters) {
    const platform::Variables nccl =
        platform::with_nccl_files(platform::current_environment(), platform::system_root());
    const Sweep sweep(parameters, nccl);
    const std::optional<Membership> membership = Membership::from(parameters);
    const std::string choice = parameters.text("ports", platform::rdma_port_choice(nccl));
    const std::vector<platform::RdmaPort> ports = platform::find_rdma_ports(platform::system_root(), choice);
    // It still meets the others, who would otherwise wait for it.
    if (ports.empty()) emit(platform::no_port_record(platform::system_root(), choice));
    allow_locked_memory();
    const Placement placement;
    const auto work = [&](Pair& pair) { RdmaTest(pair, sweep, placement, ports).run(); };
    if (membership) return run_pair(*membership, sweep.plan, work);
    run_loopback(sweep, work);
}

}  // namespace fleetvet::microbench
