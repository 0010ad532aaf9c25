#include "agent/health/node_health.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/benchmarks/collect.hpp"
#include "core/results/monitors.hpp"
#include "health/node_health.hpp"

namespace fleetvet::agent {
namespace {

std::vector<Record> run_sensors(const std::string& task, const std::filesystem::path& root,
                                std::string_view sources, Duration timeout) {
    using namespace std::chrono_literals;
    std::vector<Record> records = collect_records(
        task, {.arguments = {worker_program("sensors"), task, fmt::format("sources={}", sources),
                             fmt::format("timeout={}ms", timeout / 1ms)},
               .environment = {{"FLEETVET_ROOT", root}},
               .timeout = timeout + 5s,
               .grace = 200ms});
    // The worker prints only once it has every answer. A thread that is stuck in the kernel can then keep it
    // from ending, and its records have told of that.
    if (records.size() > 1 && records.back().metric.empty() && records.back().outcome == Outcome::timeout)
        records.pop_back();
    return records;
}

}  // namespace

std::vector<Record> read_node(const std::filesystem::path& root, std::string_view sources, Duration timeout) {
    std::vector<Record> records = run_sensors(node_health_monitor, root, sources, timeout);
    if (std::ranges::all_of(records, [](const Record& one) { return one.outcome == Outcome::unsupported; }))
        records.clear();
    return records;
}

std::vector<Record> list_node_sources(const std::filesystem::path& root) {
    return run_sensors("node-sources", root, "all", std::chrono::seconds{30});
}

WatchEnd watch_node_health(const MonitorContext& context) {
    return [&context, before = read_node(context.root, "counters"),
            start = std::chrono::steady_clock::now()] {
        const auto elapsed = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - start);
        return health::node_health_between(before, read_node(context.root, "all"), elapsed);
    };
}

}  // namespace fleetvet::agent
