#include "tests/simulation/world.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleetvet::life {
namespace {

struct Metric {
    const char* name;
    const char* unit;
    Better better;
    double healthy;
};

std::vector<Metric> metrics_of(Role role) {
    if (role == Role::disk) return {{"read", "GB/s", Better::higher, 6}};
    if (role == Role::copy)
        return {{"h2d", "GB/s", Better::higher, 55}, {"latency", "us", Better::lower, 12}};
    return {{"fp16", "TFLOP/s", Better::higher, 700}, {"fp32", "TFLOP/s", Better::higher, 60}};
}

void slow_down(Record& record, double speed) {
    record.values[0] *= record.better == Better::higher ? speed : 1 / speed;
}

void break_off(Record& record, FaultKind fault) {
    record.outcome = Outcome::failed;
    record.fault = fault;
    record.values.clear();
}

/// Returns whether the record is printed at all.
bool apply(const Fault& fault, int gpu, bool is_last_metric, Record& record) {
    const bool is_its_gpu = gpu == fault.gpu;
    switch (fault.type) {
        case FaultType::slow_gpu: slow_down(record, is_its_gpu ? 0.6 : 1); break;
        case FaultType::slow_node: slow_down(record, 0.5); break;
        case FaultType::dead_gpu:
            if (is_its_gpu && record.better == Better::higher) record.values = {0};
            break;
        case FaultType::failure:
        case FaultType::wrong_result:
            if (is_its_gpu)
                break_off(record,
                          fault.type == FaultType::failure ? FaultKind::memory : FaultKind::corruption);
            break;
        case FaultType::stuck_gpu:
            if (!is_its_gpu) break;
            break_off(record, FaultKind::firmware);
            record.action = Action::reset_gpu;
            break;
        case FaultType::gpus_vanish: return gpu <= fault.gpu && gpu + 1 < gpus_per_node;
        case FaultType::metric_vanishes: return !is_last_metric;
        case FaultType::negative_time:
            if (is_last_metric) record.values = {-1};
    }
    return true;
}

}  // namespace

World::World(std::uint64_t seed)
    : random(seed),
      has_repairs(seed % 3 != 0),
      repair_random(~seed),
      now(parse_time("2026-01-01T02:00:00Z")),
      seed_(seed) {
    for (std::size_t count = 14 + random.below(10); count > 0; --count) add_node();
}

std::string World::add_node() {
    std::string name = fmt::format("n{}", next_node_);
    Node& node = nodes[name];
    node.serial = next_node_++;
    for (int gpu = 0; gpu < gpus_per_node; ++gpu) replace_gpu(node, gpu);
    return name;
}

void World::replace_gpu(Node& node, int gpu) {
    node.gpu_ids.at(static_cast<std::size_t>(gpu)) = next_gpu_++;
}

agent::Suite World::suite() const {
    agent::Suite suite{.name = "site", .settle = {}};
    for (const auto& [role, name] : benchmarks) {
        suite.entries.push_back({.name = name,
                                 .command = {"simulated"},
                                 .timeout = std::chrono::minutes{1},
                                 .phase = role == Role::copy ? 2 : 1});
    }
    return suite;
}

std::optional<Role> World::role_of(const std::string& benchmark) const {
    const auto found =
        std::ranges::find_if(benchmarks, [&](const auto& one) { return one.second == benchmark; });
    return found == benchmarks.end() ? std::nullopt : std::optional(found->first);
}

bool World::shows(Fault& fault, int command) {
    if (fault.type == FaultType::wrong_result && random.uniform() < 0.5) return false;
    if (fault.shown_in == 0) fault.shown_in = command;
    return true;
}

std::vector<Record> World::run(const std::string& name, const std::string& benchmark, Time time,
                               int command) {
    Node& node = nodes.at(name);
    const Role role = role_of(benchmark).value();
    const Record blank{.node = name,
                       .time = time,
                       .benchmark = benchmark,
                       .cohort = node.cohort.empty() ? cohort : node.cohort,
                       .run = fmt::format("{}-{}", node.serial, time.time_since_epoch().count()),
                       .versions = {{"driver", std::to_string(driver)}}};
    std::vector<Record> records;
    if (node.is_busy || (trouble == Trouble::tool_fails && role == Role::gemm)) {
        records.emplace_back(blank).outcome = node.is_busy ? Outcome::busy : Outcome::failed;
        return records;
    }
    const bool reads_zero = trouble == Trouble::tool_reads_zero && role == Role::gemm;
    const bool is_faulty =
        !reads_zero && node.fault && node.fault->role == role && shows(*node.fault, command);
    const std::vector<Metric> metrics = metrics_of(role);
    for (int gpu = 0; gpu < gpus_per_node; ++gpu) {
        const int id = node.gpu_ids.at(static_cast<std::size_t>(gpu));
        const double by_nature = Random(seed_ * 1000 + static_cast<std::uint64_t>(id)).uniform(0.997, 1.003);
        for (const Metric& metric : metrics) {
            Record record = blank;
            record.metric = metric.name;
            record.device = fmt::format("gpu{}", gpu);
            record.device_id = fmt::format("GPU-{}", id);
            record.unit = metric.unit;
            record.better = metric.better;
            record.values = {reads_zero ? 0 : metric.healthy * random.uniform(0.998, 1.002)};
            slow_down(record, by_nature * (role == Role::gemm ? level : 1));
            if (!is_faulty || apply(*node.fault, gpu, &metric == &metrics.back(), record))
                records.push_back(std::move(record));
        }
    }
    return records;
}

void World::tell(std::string event) {
    story.push_back(fmt::format("day {}: {}", day, std::move(event)));
}

void World::fail(std::string promise) {
    if (!failure) failure = std::move(promise);
}

}  // namespace fleetvet::life
