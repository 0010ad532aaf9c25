#include "fleet/reporting/standing.hpp"

#include "fleet/analysis/planning.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"

namespace fleetvet::fleet {

std::set<std::string> blocked_holds(history::Store& store, Time now) {
    using Kind = QuarantineAction::Kind;
    const std::optional<Night> night = last_fleet_night(store, history::Nights::finished);
    std::map<std::string, Time> blocked;
    for (const QuarantineAction& action : audit_log(store, night ? night->started : Time::max())) {
        if (action.kind == Kind::blocked && action.time - max_clock_skew <= now)
            blocked[action.node] = action.time;
        if (action.kind == Kind::hold || action.kind == Kind::adopt || action.kind == Kind::retire)
            blocked.erase(action.node);
    }
    std::set<std::string> nodes;
    for (const auto& [node, time] : blocked) {
        const std::vector<history::NightVerdict> verdicts = verdicts_of_node(store, node, Time::max());
        if (verdicts.empty() || verdicts.back().started <= time ||
            verdicts.back().verdict != Verdict::healthy)
            nodes.insert(node);
    }
    return nodes;
}

std::vector<FleetFinding> shared_faults(history::Store& store, const JudgeOptions& assessment) {
    if (auto stored = faults_of_last_night(store)) return std::move(*stored);
    JudgeOptions of_fleet = assessment;
    of_fleet.is_of_fleet = true;
    FleetView view(store, of_fleet);
    std::vector<FleetFinding> findings = judgement_to_plan_by(view).findings;
    std::erase_if(findings, [](const FleetFinding& one) { return one.severity == Verdict::healthy; });
    return findings;
}

}  // namespace fleetvet::fleet
