#include "validator/network/cable_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/network/switch_tree.hpp"
#include "core/results/monitors.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/detect/unused_ports.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

using CableList = std::vector<const Cable*>;

bool crosses_fabric(const std::string& benchmark) {
    return benchmark != "tcp";
}

bool is_about_cable(const Finding& finding) {
    if (finding.symptom == Symptom::link)
        return finding.is_bad() && crosses_fabric(finding.benchmark) && finding.category != "card";
    return (!finding.device.empty() &&
            tells_of_dark_port(finding.benchmark, finding.metric, finding.outcome)) ||
           (finding.is_bad() && finding.benchmark == rdma_health_monitor &&
            finding.metric.starts_with("link_"));
}

bool is_about_switches(const FleetFinding& finding) {
    return finding.is_of_network() && finding.severity >= Verdict::suspect &&
           crosses_fabric(finding.benchmark);
}

bool is_faulty(const Cable* cable) {
    return !cable->faults.empty() && !cable->may_be_harmless;
}

std::string cable_phrase(const Cable& cable) {
    return cable.far.number == 0
               ? "the cable of " + port_phrase(cable.near)
               : fmt::format("the cable from {} to {}", port_phrase(cable.near), port_phrase(cable.far));
}

std::string guid_in(const Finding& finding) {
    std::string guid = finding.device_id;
    std::erase(guid, ':');
    return guid;
}

std::string guid_of(const FabricPort& port) {
    return fmt::format("{:016x}", port.guid);
}

/// Whether `card` is the port that the node calls `finding.device`. Some hosts describe their cards as
/// "HCA-1", but since ConnectX-4 the port has the GUID of the card.
bool is_port_of(const FabricPort& card, const Finding& finding) {
    return guid_in(finding) == guid_of(card) ||
           finding.device == (card.number == 1 ? card.card : fmt::format("{}:{}", card.card, card.number));
}

class CableMap {
public:
    CableMap(std::span<const Cable> cables, const Judgement& judgement) : cables_(cables) {
        std::map<std::string, CableList> by_host;
        Topology spellings;
        for (const Cable& cable : cables) {
            if (!cable.near.is_switch || cable.far.is_switch || cable.far.number == 0) continue;
            by_host[cable.far.name].push_back(&cable);
            if (cable.far.guid != 0) by_guid_[guid_of(cable.far)] = &cable;
            spellings.paths[cable.far.name] = {cable.far.name};
            leaves_.insert(cable.near.name);
        }
        std::vector<std::string> nodes;
        for (const NodeVerdict& node : judgement.nodes) nodes.push_back(node.node);
        const std::vector<SwitchPath> hosts = paths_of(spellings, nodes);
        for (std::size_t i = 0; i < nodes.size(); ++i)
            by_node_[nodes[i]] = hosts[i].empty() ? CableList() : by_host.at(hosts[i][0]);
    }

    /// That of the finding's port. For one that names no port, the node's only cable, or else its faulty
    /// ones.
    [[nodiscard]] CableList of(const std::string& node, const Finding& finding) const {
        CableList own = by_node_.at(node);
        if (!finding.device.empty()) {
            std::erase_if(own, [&](const Cable* cable) { return !is_port_of(cable->far, finding); });
            // A host need not have put its name in its cards. The GUID that a node reports is the first
            // port's.
            const auto known = by_guid_.find(guid_in(finding));
            if (own.empty() && known != by_guid_.end() && finding.device.find(':') == std::string::npos)
                own = {known->second};
        } else if (own.size() > 1) {
            std::erase_if(own, std::not_fn(is_faulty));
        }
        return own;
    }

    /// The faulty cables that lead up from the switches of `nodes`; failing those, from the tier above them.
    [[nodiscard]] CableList above(const std::vector<std::string>& nodes) const {
        std::set<std::string> switches;
        for (const std::string& node : nodes) {
            const auto own = by_node_.find(node);
            for (const Cable* cable : own == by_node_.end() ? CableList() : own->second)
                switches.insert(cable->near.name);
        }
        CableList found;
        for (const bool from_leaves : {true, false}) {
            std::set<std::string> next;
            for (const Cable& cable : cables_) {
                const auto touches = [&](const std::set<std::string>& names) {
                    return names.contains(cable.near.name) || names.contains(cable.far.name);
                };
                if (!cable.joins_switches() || !touches(switches) || touches(leaves_) != from_leaves)
                    continue;
                next.insert({cable.near.name, cable.far.name});
                if (is_faulty(&cable)) found.push_back(&cable);
            }
            if (!found.empty()) break;
            switches = std::move(next);
        }
        return found;
    }

private:
    std::span<const Cable> cables_;
    std::map<std::string, CableList> by_node_;
    std::map<std::string, const Cable*> by_guid_;
    std::set<std::string> leaves_;
};

/// One for the subnet manager, and one for each switch that is silent.
void add_shared_faults(std::span<const Cable> cables, std::vector<FleetFinding>& findings) {
    std::map<std::string, std::vector<std::string>> ends;  // by fault
    for (const Cable& cable : cables) {
        for (const std::string& fault : cable.faults) {
            if (fault != awaits_subnet_manager && !fault.starts_with(leads_to_silent_switch)) continue;
            const bool near_is_silent = fault == std::string(leads_to_silent_switch) + cable.near.name;
            ends[fault].push_back(port_phrase(near_is_silent ? cable.far : cable.near));
        }
    }
    for (auto& [fault, ports] : ends) {
        std::ranges::sort(ports, NaturalLess{});
        FleetFinding& finding = findings.emplace_back(
            FleetFinding{.kind = FleetFinding::Kind::cable, .severity = Verdict::suspect});
        if (fault == awaits_subnet_manager) {
            finding.part = "subnet manager";
            finding.message = fmt::format(
                "the subnet manager has not made {} active, at {}. Check that one runs, with `sminfo`, and "
                "read its log",
                counted(ports.size(), "working link"), some_of(ports));
        } else {
            finding.part = fault.substr(leads_to_silent_switch.size());
            finding.message =
                fmt::format("{}, from {}. Check its power before its cables", fault, some_of(ports));
        }
    }
}

}  // namespace

bool blames_network(const Judgement& judgement) {
    return std::ranges::any_of(judgement.findings, is_about_switches) ||
           std::ranges::any_of(judgement.nodes, [](const NodeVerdict& node) {
               return std::ranges::any_of(node.findings, is_about_cable);
           });
}

void name_cables(Judgement& judgement, std::span<const Cable> cables) {
    const CableMap map(cables, judgement);
    for (NodeVerdict& node : judgement.nodes) {
        bool has_new_cause = false;
        for (Finding& finding : node.findings) {
            if (!is_about_cable(finding)) continue;
            for (const Cable* cable : map.of(node.node, finding)) {
                finding.message += fmt::format("; {} is cabled to {}",
                                               finding.device.empty() ? port_phrase(cable->far) : "it",
                                               port_phrase(cable->near));
                if (!is_faulty(cable) || finding.symptom != Symptom::link) continue;
                finding.message += ", and " + join(cable->faults, ", and ");
                finding.category = "cable";
                has_new_cause = true;
            }
        }
        if (has_new_cause) node.problems = diagnose(node.findings);
    }
    for (FleetFinding& finding : judgement.findings) {
        if (!is_about_switches(finding)) continue;
        std::vector<std::string> suspects;
        for (const Cable* cable : map.above(finding.nodes))
            suspects.push_back(fmt::format("{} ({})", cable_phrase(*cable), join(cable->faults, ", and ")));
        if (!suspects.empty()) finding.message += ". The fabric's tools point at " + some_of(suspects);
    }
}

std::vector<FleetFinding> cable_findings(std::span<const Cable> cables) {
    constexpr std::size_t most_findings = 50;
    std::vector<FleetFinding> findings;
    std::vector<std::string> unsure;
    for (const Cable& cable : cables) {
        if (cable.may_be_harmless && cable.far.number == 0) unsure.push_back(port_phrase(cable.near));
        if (!is_faulty(&cable)) continue;
        FleetFinding& finding = findings.emplace_back(FleetFinding{
            .kind = FleetFinding::Kind::cable,
            .message = fmt::format("{} is in doubt: {}. Clean and reseat it at both ends, then replace it",
                                   cable_phrase(cable), join(cable.faults, ", and ")),
            .part = port_phrase(cable.near),
            .severity = Verdict::suspect});
        for (const FabricPort* end : {&cable.near, &cable.far}) {
            // Only a host that has named its card gives it a second word.
            if (!end->is_switch && !end->card.empty()) finding.nodes.push_back(end->name);
        }
    }
    std::ranges::sort(findings, NaturalLess{}, &FleetFinding::part);
    if (findings.size() > most_findings) {
        std::vector<std::string> parts;
        for (const FleetFinding& one : std::span(findings).subspan(most_findings)) parts.push_back(one.part);
        findings.resize(most_findings);
        findings.push_back(
            {.kind = FleetFinding::Kind::cable,
             .message = fmt::format("{} more cables are in doubt, at {}", parts.size(), join(parts, ", ")),
             .severity = Verdict::suspect});
    }
    add_shared_faults(cables, findings);
    if (!unsure.empty()) {
        findings.push_back(
            {.kind = FleetFinding::Kind::cable,
             .message = fmt::format("links have gone down at {}, which a host's reboots would explain; "
                                    "import the output of iblinkinfo to tell",
                                    some_of(unsure))});
    }
    return findings;
}

}  // namespace fleetvet::validator
