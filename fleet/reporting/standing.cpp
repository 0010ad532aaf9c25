#include "fleet/reporting/standing.hpp"

#include "fleet/analysis/planning.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"

namespace fleetvet::fleet {

std::vector<FleetFinding> shared_faults(history::Store& store, const JudgeOptions& assessment) {
    if (auto stored = faults_of_last_night(store)) return std::move(*stored);
    FleetView view(store, assessment.of_fleet());
    std::vector<FleetFinding> findings = judgement_to_plan_by(view).findings;
    std::erase_if(findings, [](const FleetFinding& one) { return one.severity == Verdict::healthy; });
    return findings;
}

std::map<std::string, std::vector<Repair>> repairs_of_holds(history::Store& store) {
    std::map<std::string, std::vector<Repair>> by_node;
    for (const Repair& step : repairs(store)) {
        if (step.is_of_hold) by_node[step.node].push_back(step);
    }
    return by_node;
}

}  // namespace fleetvet::fleet
