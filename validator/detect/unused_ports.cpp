#include "validator/detect/unused_ports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// A few nodes, such as gateways, may use a port that the rest do not. Where many do, the rest lack a cable.
constexpr double min_dark_share = 0.8;

using Ports = PortUse::Ports;
using Reading = PortUse::Reading;

/// Finds the ports' states in snapshots, once for each layout.
class LinkStates {
public:
    /// Newest first. A reading is in several snapshots where its cards differ in their firmware.
    std::vector<Reading> of(const FleetIndex::Node& node) {
        std::vector<Reading> readings;
        for (const Snapshot& snapshot : node.with_stale) {
            const std::vector<const Series*>& states = in(*snapshot.layout);
            if (states.empty()) continue;
            if (readings.empty() || readings.back().time != snapshot.time)
                readings.push_back({snapshot.time, snapshot.cohort});
            Reading& reading = readings.back();
            for (const Series* state : states) {
                if (state->metric == "left_out") reading.left_out.insert(state->device);
                if (state->metric != "link_up") continue;
                reading.chosen.insert(state->device);
                if (state->outcome == Outcome::ok) reading.active.insert(state->device);
                if (state->required) reading.named.insert(state->device);
            }
        }
        return readings;
    }

private:
    const std::vector<const Series*>& in(const Layout& layout) {
        const auto [states, is_new] = by_layout_.try_emplace(&layout);
        if (!is_new) return states->second;
        for (const auto& series : layout) {
            if (series->benchmark == rdma_health_monitor &&
                (series->metric == "link_up" || series->metric == "left_out" ||
                 (series->metric.empty() && series->outcome == Outcome::unsupported)))
                states->second.push_back(series.get());
        }
        return states->second;
    }

    std::map<const Layout*, std::vector<const Series*>> by_layout_;
};

bool has_port(const Reading& reading, const std::string& port) {
    return reading.chosen.contains(port) || reading.left_out.contains(port);
}

/// The ports that were active `before` and are gone, unless as many have come, as when a driver renames them.
Ports lost_since(const Reading& before, const Reading& now) {
    Ports lost = before.active;
    std::erase_if(lost, [&](const std::string& port) { return has_port(now, port); });
    const auto come =
        std::ranges::count_if(now.chosen, [&](const auto& port) { return !has_port(before, port); });
    return before.cohort == now.cohort && std::ssize(lost) > come ? lost : Ports();
}

}  // namespace

bool is_rdma_benchmark(std::string_view benchmark) {
    return benchmark == rdma_health_monitor || benchmark == "rdma";
}

std::set<std::string> ports_left_out(const FleetIndex::Node& node) {
    const std::vector<Reading> readings = LinkStates().of(node);
    return readings.empty() ? Ports() : readings[0].left_out;
}

Finding absent_port(const std::string& port, bool is_certain, Time time) {
    return {.severity = is_certain ? Verdict::defective : Verdict::inconclusive,
            .symptom = is_certain ? Symptom::outcome : Symptom::missing,
            .against = Against::health,
            .benchmark = rdma_health_monitor,
            .metric = "port_count",
            .device = port,
            .outcome = is_certain ? Outcome::failed : Outcome::ok,
            .time = time,
            .message =
                fmt::format("the RDMA port {} is in use, but absent; check its card and its driver", port)};
}

void excuse_port_count(Finding& finding) {
    if (finding.benchmark != rdma_health_monitor || finding.metric != "port_count" || !finding.is_bad() ||
        !finding.is_of_speed())
        return;
    finding.severity = Verdict::inconclusive;
    finding.message += ", but it lacks no port that is in use";
}

bool tells_of_dark_port(std::string_view benchmark, std::string_view metric, Outcome outcome) {
    return (outcome == Outcome::failed || outcome == Outcome::timeout) &&
           ((benchmark == rdma_health_monitor && metric == "link_up") ||
            (benchmark == "rdma" && metric.empty()));
}

PortUse::PortUse(const FleetIndex& fleet) {
    LinkStates states;
    std::map<std::uint32_t, std::map<std::string, Ports>> by_cohort;
    for (const FleetIndex::Node& node : fleet.nodes()) {
        const std::vector<Reading> readings = states.of(node);
        if (readings.empty()) continue;
        const Reading& latest = latest_[node.name] = readings[0];
        Ports of_use = latest.active;
        of_use.insert(latest.named.begin(), latest.named.end());
        for (const Reading& before : std::span(readings).subspan(1)) {
            if (fleet.rules().roster.has_cleared(node.name, before.time)) continue;
            of_use.insert(before.active.begin(), before.active.end());
            for (const std::string& port : lost_since(before, latest)) {
                absent_[node.name].insert(port);
                used_[node.name].insert(port);
            }
        }
        std::erase_if(of_use, [&](const std::string& port) { return !latest.chosen.contains(port); });
        if (!latest.chosen.empty()) by_cohort[node.cohort][node.name] = std::move(of_use);
    }
    for (const auto& [cohort, of_use] : by_cohort) learn_cohort(fleet.cohorts()[cohort].name, of_use);
}

/// `of_use` has, by node, those of its ports that it has ever had active or that it names.
void PortUse::learn_cohort(const std::string& cohort, const std::map<std::string, Ports>& of_use) {
    std::map<std::string, std::size_t> idle_on;
    std::size_t most_kept = 0;
    for (const auto& [node, ports] : of_use) {
        const Reading& latest = latest_.at(node);
        if (!latest.left_out.empty()) most_kept = std::max(most_kept, latest.chosen.size());
        // With no port at all that works, the fabric is more likely down than unwanted.
        if (ports.empty()) continue;
        for (const std::string& port : latest.chosen) idle_on[port] += ports.contains(port) ? 0U : 1U;
        for (const std::string& port : latest.left_out) ++idle_on[port];
    }
    const double enough =
        std::max<double>(min_sharing_nodes, min_dark_share * static_cast<double>(of_use.size()));
    std::set<std::string, NaturalLess> dark;
    for (const auto& [node, ports] : of_use) {
        const Ports& chosen = latest_.at(node).chosen;
        if (most_kept > 0 && chosen.size() >= most_kept && !absent_.contains(node)) complete_.insert(node);
        for (const std::string& port : chosen) {
            const bool is_used = ports.contains(port) || static_cast<double>(idle_on[port]) < enough;
            (is_used ? used_ : unused_)[node].insert(port);
            if (!is_used) dark.insert(port);
        }
    }
    if (dark.empty()) return;
    notes_.push_back(
        {.kind = FleetFinding::Kind::unused_port,
         .cohort = cohort,
         .benchmark = rdma_health_monitor,
         .metric = "link_up",
         .metrics = {"rdma-health/link_up"},
         .message = fmt::format("taken for unused, since {} has never had them active: the ports "
                                "{}. If one should have a cable, name it in FLEETVET_RDMA_PORTS",
                                cohort_phrase(cohort), join(std::vector(dark.begin(), dark.end()), ", "))});
}

bool PortUse::is_given_up(const std::string& node, const std::string& port, Time time,
                          const Roster& roster) const {
    const auto latest = latest_.find(node);
    if (port.empty() || latest == latest_.end() || latest->second.time <= time) return false;
    if (latest->second.chosen.empty() && absent_.contains(node)) return true;  // which says it all
    return latest->second.left_out.contains(port) ||
           (!latest->second.chosen.contains(port) && roster.has_cleared(node, time));
}

std::vector<Finding> PortUse::absences(const std::string& node) const {
    std::vector<Finding> findings;
    const auto lost = absent_.find(node);
    if (lost == absent_.end()) return findings;
    // An older agent does not say which ports it leaves out. Where some are left, their count condemns.
    const Reading& latest = latest_.at(node);
    for (const std::string& port : lost->second)
        findings.push_back(absent_port(port, latest.chosen.empty(), latest.time));
    return findings;
}

bool PortUse::is_unused(const std::string& node, const std::string& port) const {
    const auto own = unused_.find(node);
    return own != unused_.end() && own->second.contains(port);
}

}  // namespace fleetvet::validator
