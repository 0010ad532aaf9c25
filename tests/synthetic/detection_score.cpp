#include "tests/synthetic/detection_score.hpp"

#include <algorithm>
#include <set>

#include "tests/synthetic/fleet.hpp"

namespace fleetvet::demo {
namespace {

void add_verdicts(const RealisticFleet& fleet, const Judgement& judgement, DetectionScore& score) {
    const std::vector<std::string> benchmarks = RealisticFleet::benchmarks();
    for (std::size_t node = 0; node < judgement.nodes.size(); ++node) {
        const auto& fault = fleet.fault_of(node);
        const NodeVerdict& verdict = judgement.nodes[node];
        const bool is_flagged = std::ranges::any_of(verdict.findings, [&](const Finding& one) {
            return fault ? one.is_bad() && one.benchmark == benchmarks[fault->benchmark]
                         : one.severity != Verdict::healthy;
        });
        score.add(fault, is_flagged, verdict.verdict == Verdict::defective);
    }
}

}  // namespace

void DetectionScore::add(const std::optional<RealisticFleet::Fault>& fault, bool is_flagged,
                         bool is_defective) {
    if (!fault) {
        false_alarms.add(is_flagged);
        false_defects.add(is_defective);
        return;
    }
    found[fault->size].add(is_flagged);
    if (fault->course == Course::always) found_of_always[fault->size].add(is_flagged);
}

ScoreWithRerun score_validator(RealisticSpec spec, std::size_t fleets) {
    ScoreWithRerun score;
    for (std::size_t i = 0; i < fleets; ++i, ++spec.seed) {
        RealisticFleet fleet(spec);
        const Judgement first = learn_and_judge(fleet.snapshots());
        add_verdicts(fleet, first, score.before);
        for (std::size_t node = 0; node < first.nodes.size(); ++node) {
            std::set<std::string> doubted(first.nodes[node].dips.begin(), first.nodes[node].dips.end());
            for (const Finding& finding : first.nodes[node].findings) {
                if (finding.is_bad()) doubted.insert(finding.benchmark);
            }
            if (!fleet.fault_of(node)) score.healthy_rerun.add(!doubted.empty());
            for (const std::string& benchmark : doubted) fleet.rerun(node, benchmark);
        }
        add_verdicts(fleet, learn_and_judge(fleet.snapshots()), score.after);
    }
    return score;
}

}  // namespace fleetvet::demo
