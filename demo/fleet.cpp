#include "demo/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/results/synthetic_run.hpp"
#include "core/stats/ecdf.hpp"
#include "demo/synthetic_fabric.hpp"
#include "demo/synthetic_incidents.hpp"
#include "demo/synthetic_node.hpp"

namespace fleetvet::demo {
namespace {

constexpr std::size_t node_count = 96;
constexpr std::size_t rack_size = 12;
constexpr std::size_t pod_size = 48;
constexpr std::size_t night_count = 28;
constexpr std::size_t last_night = night_count - 1;
constexpr std::size_t upgrade_night = 13;
constexpr std::size_t first_night_with_steps = 21;  // older ones keep their medians, for a small store
constexpr std::size_t busy_node = 90;
constexpr std::size_t badly_cabled_node = 51;
constexpr std::size_t looping_node = 23;
constexpr const char* looping_gpu = "gpu2";
constexpr std::array<std::size_t, 2> nights_of_falls{3, 16};
constexpr std::size_t night_of_new_gpu = 19;
constexpr const char* narrowed_rack = "pod1/rack3";
constexpr const char* cohort = "synthetic-8gpu";

enum Benchmark : std::size_t {
    cpu_gemm,
    cpu_memory,
    cpu_latency,
    launch,
    memory,
    copy,
    gemm,
    nccl,
    train,
    burn,
    rdma
};

constexpr std::array<Metric, 11> metrics{{
    {"cpu-gemm", "fp32_n1152_t48", "GFLOP/s", Better::higher, 5200, 0.008, 0.003, 0.006, 2, "numa"},
    {"cpu-memory", "triad_1GiB_t48", "GB/s", Better::higher, 238, 0.007, 0.004, 0.008, 2, "numa"},
    {"cpu-latency", "chase_1GiB", "ns", Better::lower, 112, 0.006, 0.003, 0.005, 2, "numa"},
    {"gpu-launch", "latency", "us", Better::lower, 5.4, 0.01, 0.005, 0.01, 8},
    {"gpu-memory", "triad_1GiB", "GB/s", Better::higher, 3050, 0.002, 0.0015, 0.003, 8},
    {"gpu-copy", "h2d_ce_256MiB", "GB/s", Better::higher, 55, 0.004, 0.002, 0.004, 8},
    {"gpu-gemm", "bf16_8192x8192x8192", "TFLOP/s", Better::higher, 700, 0.012, 0.002, 0.005, 8},
    {"nccl", "allreduce_8gpu_4GiB_busbw", "GB/s", Better::higher, 470, 0.004, 0.002, 0.004, 1, ""},
    {"train-step", "step_time", "ms", Better::lower, 182, 0.004, 0.002, 0.005, 1, ""},
    {"gpu-burn", "bf16_8192x8192x8192_120s", "TFLOP/s", Better::higher, 660, 0.004, 0.002, 0.005, 8},
    {"rdma", "loopback_write_1MiB_2qp_host_bw", "GB/s", Better::higher, 48, 0.003, 0.002, 0.004, 8, "mlx5_"},
}};

struct Story {
    std::size_t first_node;  // from 1, as in its name
    std::size_t last_node;
    Planted fault;
    const char* words;  // none for a fault that is long mended, or is part of another
};

using enum Planted::Shape;
constexpr std::array<Story, 11> stories{{
    {17, 17, {slow, gemm, 3, 21, 0.17}, "gpu3 has computed 17% slow for a week"},
    {17, 17, {slow, burn, 3, 21, 0.17}, nullptr},
    {17, 17, {slow, train, 0, 21, 0.11}, nullptr},
    {42, 42, {slow, copy, 5, last_night, 0.48}, "gpu5 lost half of its PCIe bandwidth last night"},
    {58, 58, {sag, burn, 6, 24, 0.14, 0.6}, "gpu6 sags by 14% as it heats"},
    {66, 66, {stutter, train, 0, 25, 0.25, 1}, "one training step in ten stutters"},
    {9, 9, {decline, memory, 1, 16, 0.038}, "gpu1's memory has lost 3.8% over twelve nights"},
    {75, 82, {slow, burn, Planted::every, 26, 0.032}, "most of a rack runs warm, and 3% slow"},
    {33, 33, {slow, cpu_memory, 1, 23, 0.22, 0, last_night}, "slow host memory was repaired yesterday"},
    {26, 26, {slow, rdma, 2, 6, 0.3, 0, 9}, nullptr},
    {64, 64, {slow, nccl, 0, 11, 0.2, 0, 15}, nullptr},
}};

std::string node_name(std::size_t number) {
    return fmt::format("demo-{:03}", number);
}

std::string gpu_id(std::size_t node, const std::string& device, bool is_spare) {
    return fmt::format("GPU-synthetic-{:03}-{}", node, is_spare ? "spare" : device.substr(3));
}

/// What the looping node gives in place of a sound `record`.
std::vector<Record> with_falls(Record record, std::size_t night) {
    if (std::ranges::count(nights_of_falls, night) == 0) return {record};
    Record retest = record;
    retest.time += night_length;
    retest.run += "-retest";
    if (record.device == looping_gpu) {
        record.metric.clear();
        record.values.clear();
        record.outcome = Outcome::failed;
        record.fault = FaultKind::lost;
        record.action = Action::reboot;
        record.detail = "it has fallen off the PCI bus";
    }
    return night == nights_of_falls[0] ? std::vector{record, retest} : std::vector{record};
}

void finish_record(Record& record, std::size_t node, std::size_t night) {
    record.run = fmt::format("{}-night-{}", synthetic_run, night + 1);
    record.versions = {{"driver", night < upgrade_night ? "550.90" : "565.57"}, {"nccl", "2.23.4"}};
    if (record.device.starts_with("gpu")) {
        const bool is_spare =
            node == looping_node && record.device == looping_gpu && night >= night_of_new_gpu;
        record.device_id = gpu_id(node, record.device, is_spare);
    }
    if (night < first_night_with_steps) record.values = {median_of(record.values)};
    if (node == busy_node && night == last_night && record.benchmark == "gpu-gemm" &&
        record.device == "gpu0") {
        record.outcome = Outcome::busy;
        record.detail = "another process is using the GPU";
        record.values.clear();
    }
}

void add_incidents(DemoFleet& fleet, Random& random) {
    constexpr int days = 180;
    const IncidentProcess process{
        .days = days, .rate = 0.006, .lemons = 0.1, .relapse = 0.2, .repair_days = 0.2};
    fleet.watched_since = fleet.nights.back() - std::chrono::days{days};
    for (const std::string& node : fleet.nodes) {
        for (Incident& incident : draw_incidents(process, node, fleet.watched_since, random)) {
            incident.detail = "synthetic";
            if (incident.end < fleet.nights.back()) fleet.incidents.push_back(std::move(incident));
        }
    }
}

Scan scan_of(Topology topology, Time time) {
    using enum FabricFault::Kind;
    const Fabric fabric{.topology = std::move(topology),
                        .faults = {{link, node_name(badly_cabled_node), 0.7}, {uplink, narrowed_rack, 0.5}},
                        .noise = 0.01};
    Scan scan = fabric.scan(ScanMode::full);
    scan.time = time;
    for (Probe& probe : scan.probes) probe.time = time;
    for (ScanHost& host : scan.hosts) host.cohort = cohort;
    return scan;
}

}  // namespace

DemoFleet demo_fleet(Time now) {
    using namespace std::chrono_literals;
    constexpr auto start_of_night = 1h;
    const Time last =
        std::chrono::floor<std::chrono::days>(now - start_of_night - night_length) + start_of_night;
    DemoFleet fleet{.topology_csv = "host,pod,rack\n", .suite_yaml = "benchmarks:\n"};
    for (const Metric& metric : metrics)
        fleet.suite_yaml += fmt::format("  - {{name: {}}}\n", metric.benchmark);
    for (std::size_t night = 0; night < night_count; ++night)
        fleet.nights.push_back(last - std::chrono::days{last_night - night});

    Random random(1);
    SnapshotBuilder builder;
    Topology topology;
    for (std::size_t node = 1; node <= node_count; ++node) {
        const std::string& name = fleet.nodes.emplace_back(node_name(node));
        const SwitchPath& path = topology.paths[name] = {fmt::format("pod{}", (node - 1) / pod_size + 1),
                                                         fmt::format("rack{}", (node - 1) / rack_size + 1)};
        fleet.topology_csv += fmt::format("{},{},{}\n", name, path[0], path[1]);
        std::vector<Planted> faults;
        for (const Story& story : stories) {
            if (story.first_node <= node && node <= story.last_node) faults.push_back(story.fault);
        }
        const Record blank{.node = name,
                           .time = fleet.nights[0] + 20min + std::chrono::seconds{random.below(1800)},
                           .cohort = cohort};
        generate_node(
            {.blank = blank, .metrics = metrics, .faults = faults, .nights = night_count, .steps = 60},
            random, [&](Record record, std::size_t night) {
                finish_record(record, node, night);
                if (node != looping_node) return builder.add(std::move(record));
                for (Record& one : with_falls(std::move(record), night)) builder.add(std::move(one));
            });
    }
    fleet.snapshots = builder.finish();
    fleet.looping_node = node_name(looping_node);
    fleet.looping_part = gpu_id(looping_node, looping_gpu, false);
    fleet.scan = scan_of(std::move(topology), last + 1h);
    add_incidents(fleet, random);

    for (const auto& [first, end, fault, words] : stories) {
        if (words == nullptr) continue;
        const std::string nodes =
            first == end ? node_name(first) : fmt::format("demo-[{:03}-{:03}]", first, end);
        fleet.planted.push_back(fmt::format("{}: {}", nodes, words));
    }
    fleet.planted.push_back(node_name(busy_node) + ": someone was using gpu0 last night");
    fleet.planted.push_back(node_name(badly_cabled_node) + ": its network link is 30% slow");
    fleet.planted.push_back(fmt::format("{}: half of its uplinks are down", narrowed_rack));
    return fleet;
}

}  // namespace fleetvet::demo
