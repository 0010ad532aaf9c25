#include "agent/health/rdma_health.hpp"

#include <fmt/core.h>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/benchmarks/collect.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "health/readings.hpp"
#include "platform/devices/rdma_ports.hpp"

namespace fleetvet::agent {

std::vector<Record> read_rdma_ports(const std::filesystem::path& root, platform::Variables environment) {
    environment["FLEETVET_ROOT"] = root;
    return collect_records(
        rdma_health_monitor,
        {.arguments = {worker_program("network"), rdma_health_monitor}, .environment = environment});
}

std::vector<Record> rdma_health_between(const std::vector<Record>& before, std::vector<Record> after,
                                        std::string_view when) {
    std::vector<Record> records = health::growth_between(before, std::move(after));
    for (Record& record : records) {
        if (record.metric != "link_downs" || record.outcome != Outcome::ok || record.values.front() == 0)
            continue;
        health::end_with(record, Outcome::failed,
                         fmt::format("{} lost its link {} {}; check its cable and switch port", record.device,
                                     counted(static_cast<std::size_t>(record.values.front()), "time"), when));
        record.fault = FaultKind::link;
    }
    return records;
}

WatchEnd watch_rdma_health(const MonitorContext& context) {
    if (context.inventory.rdma_devices.empty()) return {};
    return [&context, before = read_rdma_ports(context.root, context.environment)] {
        return rdma_health_between(before, read_rdma_ports(context.root, context.environment),
                                   "during the run");
    };
}

}  // namespace fleetvet::agent
