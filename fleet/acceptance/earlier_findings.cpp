#include "fleet/acceptance/earlier_findings.hpp"

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "fleet/acceptance/round_review.hpp"
#include "history/ledger/findings.hpp"

namespace fleetvet::fleet {
namespace {

/// Fewer could all share the fault by chance.
constexpr std::size_t min_sound_peers = 3;

bool is_shortfall(const Finding& finding) {
    return finding.symptom == Symptom::missing && finding.expected;
}

/// What that night had against the node's speed or its devices. A split blames nobody, but leaves its slower
/// side in doubt.
std::vector<Finding> doubts_in(const Judgement& night, const NodeVerdict& node) {
    const auto then = std::ranges::find(night.nodes, node.node, &NodeVerdict::node);
    if (then == night.nodes.end()) return {};
    std::vector<Finding> doubts;
    std::ranges::copy_if(then->findings, std::back_inserter(doubts), [](const Finding& one) {
        return is_shortfall(one) ||
               (one.severity == Verdict::defective && one.is_of_speed() && one.symptom != Symptom::link);
    });
    for (const FleetFinding& split : night.findings) {
        if (split.kind != FleetFinding::Kind::split || split.cohort != node.cohort) continue;
        const bool is_in_slower_half = std::ranges::any_of(then->findings, [&](const Finding& one) {
            return one.symptom == Symptom::uncompared && one.benchmark == split.benchmark;
        });
        const bool is_outrun =
            split.severity == Verdict::inconclusive && std::ranges::count(split.nodes, node.node) == 0;
        if (is_in_slower_half || is_outrun)
            doubts.push_back(
                {.symptom = Symptom::uncompared,
                 .benchmark = split.benchmark,
                 .metric = split.metric,
                 .message = "it was among the slower nodes of its cohort on " + split.benchmark});
    }
    return doubts;
}

/// Whether the node's latest run of it has all the results, or the speed, that were expected then.
bool has_recovered(const validator::FleetIndex& fleet, const std::string& node, const Finding& earlier,
                   std::int64_t after) {
    if (!earlier.expected || earlier.symptom == Symptom::stutter || earlier.symptom == Symptom::sag)
        return false;
    // A shortfall in several metrics does not name them, and its count is of only one.
    if (is_shortfall(earlier) && earlier.metric.empty()) return false;
    for (const Snapshot& snapshot : fleet.find_node(node)->snapshots) {
        std::vector<double> medians;
        for (std::size_t i = 0; i < snapshot.size() && snapshot.sequence > after; ++i) {
            const Series& of = snapshot.series(i);
            if (of.outcome == Outcome::ok && of.benchmark == earlier.benchmark &&
                (earlier.metric.empty() || of.metric == earlier.metric) &&
                (is_shortfall(earlier) || earlier.device.empty() || of.device == earlier.device))
                medians.push_back(snapshot.medians[i]);
        }
        if (medians.empty()) continue;
        if (is_shortfall(earlier)) return static_cast<double>(medians.size()) >= *earlier.expected;
        const double now = median_of(medians);
        const double loss =
            (earlier.observed < earlier.expected ? *earlier.expected - now : now - *earlier.expected) /
            std::abs(*earlier.expected);
        return loss < 1 - fleet.settings().alpha;
    }
    return false;
}

bool has_spec_line(const Acceptance& acceptance, const Finding& earlier) {
    return !is_shortfall(earlier) && std::ranges::any_of(acceptance.spec, [&](const Floor& line) {
        return matches_pattern(line.benchmark, earlier.benchmark) &&
               matches_pattern(line.metric, earlier.metric);
    });
}

}  // namespace

void doubt_earlier_findings(FleetView& view, std::int64_t after, std::span<const std::size_t> members,
                            Acceptance& acceptance) {
    const validator::FleetIndex& fleet = view.index();
    std::map<std::int64_t, Judgement> nights;
    std::map<std::string, std::map<std::size_t, Finding>> by_benchmark;
    for (const std::size_t member : members) {
        const NodeVerdict& node = acceptance.judgement.nodes[member];
        for (const std::int64_t id : nights_before_acceptance(view.store(), node.node, acceptance.id)) {
            const auto [night, is_new] = nights.try_emplace(id);
            if (is_new) night->second = judgement_of_night(view.store(), id);
            for (const Finding& one : doubts_in(night->second, node)) {
                const auto waives_it = [&](const Waiver& waiver) { return waiver.covers(node, one); };
                if (std::ranges::none_of(fleet.rules().roster.waivers, waives_it) &&
                    !has_spec_line(acceptance, one) && !has_recovered(fleet, node.node, one, after))
                    by_benchmark[one.benchmark].try_emplace(member, one);
            }
        }
    }
    for (const auto& [benchmark, earlier] : by_benchmark) {
        const bool was_run = std::ranges::count(acceptance.benchmarks, benchmark) > 0;
        if (was_run && members.size() >= earlier.size() + std::max(earlier.size(), min_sound_peers)) continue;
        for (const auto& [member, finding] : earlier) {
            acceptance.judgement.nodes[member].findings.push_back(untested(
                benchmark, fmt::format("before this burn-in, {}. Nothing here shows that to be mended; {}",
                                       finding.message,
                                       !was_run ? benchmark + " was not run"
                                                : "if it is, burn it in beside three sound nodes or more")));
        }
    }
}

}  // namespace fleetvet::fleet
