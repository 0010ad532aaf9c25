#include "fleet/policy/ports_in_use.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/results/monitors.hpp"
#include "validator/detect/unused_ports.hpp"

namespace fleetvet::fleet {

namespace {

using Ports = std::set<std::string>;

bool is_reading(const Record& record, std::string_view metric) {
    return record.benchmark == rdma_health_monitor && record.metric == metric;
}

Ports ports_with(const std::vector<Record>& records, std::string_view metric) {
    Ports ports;
    for (const Record& record : records) {
        if (is_reading(record, metric)) ports.insert(record.device);
    }
    return ports;
}

/// How many ports the criteria show that most nodes of the cohort have active.
std::size_t usual_port_count(const Criteria& criteria, const std::string& cohort) {
    std::size_t most_nodes = 0;
    const Criterion* links = nullptr;
    for (const Criterion& one : criteria.metrics) {
        if (one.cohort != cohort) continue;
        most_nodes = std::max(most_nodes, one.nodes);
        if (one.benchmark == rdma_health_monitor && one.metric == "link_up") links = &one;
    }
    if (links == nullptr || 2 * links->nodes <= most_nodes) return 0;
    return static_cast<std::size_t>(
        std::lround(static_cast<double>(links->devices) / static_cast<double>(links->nodes)));
}

}  // namespace

Policy::PortsInUse find_ports_in_use(const validator::FleetIndex& fleet) {
    const validator::PortUse use(fleet);
    std::map<std::string, std::map<std::string, Ports>> members;
    for (const validator::FleetIndex::Node& node : fleet.nodes()) {
        const auto used = use.used_by_node().find(node.name);
        members[fleet.cohorts()[node.cohort].name][node.name] =
            used == use.used_by_node().end() ? Ports() : used->second;
    }
    Policy::PortsInUse in_use;
    for (const auto& [cohort, nodes] : members) {
        std::map<std::string, std::size_t> users;
        for (const auto& [node, ports] : nodes) {
            for (const std::string& port : ports) ++users[port];
        }
        if (users.empty()) continue;
        Ports& usual = in_use.cohorts[cohort];
        for (const auto& [port, count] : users) {
            if (2 * count > nodes.size()) usual.insert(port);
        }
        for (auto [node, ports] : nodes) {
            // As many under other names will do.
            if (!ports.empty() && ports.size() < usual.size()) ports.insert(usual.begin(), usual.end());
            if (ports != usual) in_use.nodes[node] = std::move(ports);
        }
    }
    return in_use;
}

agent::ExpectedPorts expected_ports(const Policy& policy, const std::string& node,
                                    const std::string& cohort) {
    const Policy::PortsInUse& in_use = policy.ports_in_use;
    if (const auto usual = in_use.cohorts.find(cohort); usual != in_use.cohorts.end()) {
        const auto own = in_use.nodes.find(node);
        const Ports& names = own == in_use.nodes.end() ? usual->second : own->second;
        // There are none where no two nodes name their ports alike, or the nights have seen none on this one.
        if (!names.empty()) return {.names = names};
    }
    return {.count = usual_port_count(policy.criteria, cohort)};
}

std::vector<Record> without_unused_ports(std::vector<Record> records, const agent::ExpectedPorts& expected) {
    if (!expected.names) return records;
    // If a benchmark has measured one of these, its own parameters name it.
    const Ports left_out = ports_with(records, "left_out");
    std::erase_if(records, [&](const Record& record) {
        return validator::is_rdma_benchmark(record.benchmark) && !record.device.empty() &&
               !expected.names->contains(record.device) && !left_out.contains(record.device);
    });
    return records;
}

void require_listed_ports(NodeVerdict& node, const std::vector<Record>& records,
                          const agent::ExpectedPorts& expected) {
    const auto reading = std::ranges::find_if(records, [](const Record& record) {
        return is_reading(record, "link_up") ||
               (is_reading(record, "") && record.outcome == Outcome::unsupported);
    });
    if (!expected.names || reading == records.end()) return;
    const Ports chosen = ports_with(records, "link_up");
    const Ports left_out = ports_with(records, "left_out");
    std::vector<Finding> findings;
    for (const std::string& port : *expected.names) {
        if (chosen.contains(port)) continue;
        // With as many under other names, a driver may have renamed them.
        const bool is_certain =
            !left_out.contains(port) && chosen.size() + left_out.size() < expected.names->size();
        findings.push_back(validator::absent_port(port, is_certain, reading->time));
        if (left_out.contains(port)) {
            findings.back().message = fmt::format(
                "the RDMA port {} is in use, but FLEETVET_RDMA_PORTS or NCCL_IB_HCA leaves it out here",
                port);
        }
    }
    if (findings.empty()) std::ranges::for_each(node.findings, validator::excuse_port_count);
    node.findings.insert(node.findings.begin(), findings.begin(), findings.end());
}

void withhold_dark_ports(NodeVerdict& node, const std::vector<Record>& records,
                         const agent::ExpectedPorts& expected) {
    if (expected.names) return;
    std::map<std::string_view, bool> is_active;
    for (const Record& record : records) {
        if (record.benchmark == rdma_health_monitor && record.metric == "link_up")
            is_active[record.device] = record.outcome == Outcome::ok;
    }
    std::erase_if(is_active, [](const auto& port) { return !port.second; });
    if (is_active.size() < expected.count) return;
    for (Finding& finding : node.findings) {
        if (finding.severity != Verdict::defective || finding.fault != FaultKind::link ||
            !validator::tells_of_dark_port(finding.benchmark, finding.metric, finding.outcome))
            continue;
        finding.severity = Verdict::inconclusive;
        finding.message += ". The policy does not say whether the port is in use; export one after a night";
    }
}

}  // namespace fleetvet::fleet
