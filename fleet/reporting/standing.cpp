#include "fleet/reporting/standing.hpp"

#include "fleet/analysis/planning.hpp"
#include "history/ledger/acceptances.hpp"
#include "history/ledger/findings.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/ledger/roster.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {
namespace {

std::optional<Judgement> stored_judgement(history::Store& store) {
    const std::optional<Night> night = current_night(store);
    if (!night) return std::nullopt;
    const Roster roster = load_roster(store, platform::current_time());
    if (roster.waivers.size() != load_roster(store, night->finished).waivers.size()) return std::nullopt;
    Judgement judgement = judgement_of_night(store, night->id);
    std::map<std::string, std::string> unjudged = known_nodes(store);
    for (NodeVerdict& node : judgement.nodes) {
        node.service = roster.service_of(node.node);
        unjudged.erase(node.node);
    }
    for (const std::string& node : nodes_not_joined(store)) unjudged.erase(node);
    for (const auto& [node, absence] : roster.absent) unjudged.erase(node);
    return unjudged.empty() ? std::optional(std::move(judgement)) : std::nullopt;
}

}  // namespace

PresentFaults present_faults(history::Store& store, const JudgeOptions& assessment) {
    std::optional<Judgement> judgement = stored_judgement(store);
    if (!judgement) {
        FleetView view(store, assessment.of_fleet());
        judgement = judgement_to_plan_by(view);
    }
    std::erase_if(judgement->findings,
                  [](const FleetFinding& one) { return one.severity == Verdict::healthy; });
    std::erase_if(judgement->nodes, [](const NodeVerdict& node) {
        return node.verdict != Verdict::defective || node.service != Service::active;
    });
    return {std::move(judgement->findings), std::move(judgement->nodes)};
}

std::map<std::string, std::vector<Repair>> repairs_of_holds(history::Store& store) {
    std::map<std::string, std::vector<Repair>> by_node;
    for (const Repair& step : repairs(store)) {
        if (step.is_of_hold) by_node[step.node].push_back(step);
    }
    return by_node;
}

}  // namespace fleetvet::fleet
