#include "validator/roster/waivers.hpp"

#include <algorithm>

#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::validator {

bool apply_waivers(NodeVerdict& node, const std::vector<Waiver>& waivers) {
    const std::size_t before = node.waived.size();
    for (const Waiver& waiver : waivers) {
        if (!waiver.node.empty() && waiver.node != node.node) continue;
        std::erase_if(node.findings, [&](const Finding& finding) {
            if (!waiver.covers(node, finding)) return false;
            node.waived.emplace_back(finding).waived_for = waiver.reason;
            return true;
        });
    }
    return node.waived.size() > before;
}

void apply_roster(Judgement& judgement, const FleetIndex& fleet) {
    const Roster& roster = fleet.rules().roster;
    for (NodeVerdict& node : judgement.nodes) {
        node.service = roster.service_of(node.node);
        if (!node.findings.empty() && apply_waivers(node, roster.waivers)) reconsider(node);
    }
    std::erase_if(judgement.nodes, [](const NodeVerdict& node) { return node.service == Service::retired; });
    std::erase_if(judgement.findings, [&](const FleetFinding& finding) {
        const auto is_retired = [&](const std::string& node) {
            return roster.service_of(node) == Service::retired;
        };
        return finding.is_of_network() && !finding.nodes.empty() &&
               std::ranges::all_of(finding.nodes, is_retired);
    });
    judgement.retired.clear();
    for (const auto& [node, absence] : roster.absent) {
        if (absence.state == Service::retired) judgement.retired.push_back(node);
    }
}

}  // namespace fleetvet::validator
