#include "fleet/acceptance/earlier_findings.hpp"

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "fleet/acceptance/round_review.hpp"
#include "history/ledger/findings.hpp"

namespace fleetvet::fleet {
namespace {

bool is_shortfall(const Finding& finding) {
    return finding.symptom == Symptom::missing && finding.expected;
}

/// In the node's latest run that has any.
std::size_t count_results(const validator::FleetIndex::Node& node, const Finding& earlier) {
    for (const Snapshot& snapshot : node.snapshots) {
        const auto count = std::ranges::count_if(*snapshot.layout, [&](const auto& series) {
            return series->outcome == Outcome::ok && series->benchmark == earlier.benchmark &&
                   (earlier.metric.empty() || series->metric == earlier.metric);
        });
        if (count > 0) return static_cast<std::size_t>(count);
    }
    return 0;
}

bool has_limit(const Finding& earlier, const NodeVerdict& node, std::span<const Floor> floors) {
    const auto is_for_it = [&](const auto& line) {
        return matches_pattern(line.benchmark, earlier.benchmark) &&
               matches_pattern(line.metric, earlier.metric);
    };
    return std::ranges::any_of(floors, is_for_it) || std::ranges::any_of(node.references, is_for_it);
}

}  // namespace

void doubt_earlier_findings(FleetView& view, std::span<const std::size_t> members, Acceptance& acceptance) {
    std::map<std::string, std::map<std::size_t, Finding>> by_benchmark;
    for (const std::size_t member : members) {
        const NodeVerdict& node = acceptance.judgement.nodes[member];
        for (Finding& one : findings_before_acceptance(view.store(), node.node, acceptance.id)) {
            const bool was_slow =
                one.severity == Verdict::defective && one.is_of_speed() && one.symptom != Symptom::link;
            if (!was_slow && !is_shortfall(one)) continue;
            const bool is_gone = was_slow ? has_limit(one, node, acceptance.spec)
                                          : static_cast<double>(count_results(
                                                *view.index().find_node(node.node), one)) >= one.expected;
            if (!is_gone && std::ranges::count(acceptance.benchmarks, one.benchmark) > 0)
                by_benchmark[one.benchmark].try_emplace(member, one);
        }
    }
    for (const auto& [benchmark, earlier] : by_benchmark) {
        const bool has_sound_half = 2 * earlier.size() <= members.size();
        for (const auto& [member, finding] : earlier) {
            NodeVerdict& node = acceptance.judgement.nodes[member];
            const bool is_verified = std::ranges::count(node.unverified, benchmark) == 0;
            if (is_shortfall(finding) ? has_sound_half
                                      : is_verified && (has_sound_half || members.size() == 1))
                continue;
            node.findings.push_back(untested(
                benchmark, fmt::format("before this burn-in, {}. Nothing here shows that to be mended; burn "
                                       "it in beside three sound nodes{}",
                                       finding.message,
                                       is_shortfall(finding) ? "" : ", or give the spec a line for it")));
        }
    }
}

}  // namespace fleetvet::fleet
