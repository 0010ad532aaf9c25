#include "validator/attribute/attribution.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/base/parallel.hpp"
#include "validator/attribute/cohort_findings.hpp"
#include "validator/attribute/shared_falls.hpp"
#include "validator/attribute/shared_storage.hpp"
#include "validator/model/cohort_trend.hpp"

namespace fleetvet::validator {
namespace {

/// The cohort's median does not show a fall of one place on most nodes, but no node is to blame for it.
void excuse_slots(const FleetIndex& fleet, Time accepted_at, std::span<MetricState> states,
                  std::span<NodeEvidence> nodes) {
    constexpr std::size_t min_nodes = 3;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<const Candidate*>> falls;
    for (const NodeEvidence& node : nodes) {
        for (const Candidate& one : node.candidates) {
            if (one.finding.against == Against::history)
                falls[{one.column, one.sample.place}].push_back(&one);
        }
    }
    std::map<std::pair<std::uint32_t, std::uint32_t>, double> shared_gaps;
    for (auto& [where, alike] : falls) {
        const auto [column, place] = where;
        if (alike.size() < min_nodes || 2 * alike.size() <= fleet.columns()[column].nodes) continue;
        std::ranges::stable_sort(alike, {}, &Candidate::gap);
        const Candidate& typical = *alike[alike.size() / 2];
        shared_gaps[where] = typical.gap;
        const bool accepted =
            accepted_at != unknown_time && typical.finding.since.value_or(unknown_time) <= accepted_at;
        if (!accepted && !states[column].change) {
            states[column].change = {
                .gain = typical.gap, .since = typical.finding.since, .place = fleet.place_name(place)};
        }
    }
    for (NodeEvidence& node : nodes) {
        std::erase_if(node.candidates, [&](const Candidate& one) {
            if (one.finding.against != Against::history) return false;
            const auto shared = shared_gaps.find({one.column, one.sample.place});
            return shared != shared_gaps.end() && one.gap > shared->second - one.tolerance;
        });
    }
}

/// A node that stands where its cohort stood before a gain has not changed, and is not blamed, if it
/// has yet to get the new software or to be measured again, or if it has company.
void excuse_rollout_lag(const FleetIndex& fleet, std::span<MetricState> states,
                        std::span<NodeEvidence> nodes) {
    parallel_for(states.size(), [&](std::size_t i) {
        if (!states[i].change) return;
        std::vector<const Snapshot*> snapshots;
        for (const Sample& sample : fleet.samples(i)) snapshots.push_back(sample.snapshot);
        states[i].versions = usual_versions(snapshots);
    });
    const auto stands_still = [&](const Candidate& one) {
        const std::optional<Change>& change = states[one.column].change;
        const bool by_level = one.finding.against == Against::history ||
                              (one.finding.against == Against::fleet && one.finding.symptom == Symptom::slow);
        if (!by_level || !change || change->gain <= 0) return false;
        const bool fell_later =
            one.finding.since && change->since && one.onset > *change->since + std::chrono::hours{12};
        return !fell_later && std::abs(one.gap + change->gain) < one.tolerance;
    };
    std::map<std::uint32_t, std::set<std::uint32_t>> still;
    for (const NodeEvidence& node : nodes) {
        for (const Candidate& one : node.candidates) {
            if (stands_still(one)) still[one.column].insert(one.sample.node);
        }
    }
    for (NodeEvidence& node : nodes) {
        std::erase_if(node.candidates, [&](const Candidate& one) {
            if (!stands_still(one)) return false;
            MetricState& state = states[one.column];
            const Snapshot& result = *one.sample.snapshot;
            const bool has_company =
                still[one.column].size() >= std::max<std::size_t>(2, fleet.columns()[one.column].nodes / 10);
            const bool measured_before =
                state.change->since && result.time < *state.change->since - std::chrono::hours{12};
            if (!has_company && !measured_before && std::ranges::includes(result.versions, state.versions))
                return false;
            state.lagging_nodes.push_back(one.sample.node);
            return true;
        });
    }
}

}  // namespace

std::vector<FleetFinding> excuse_shared(const FleetIndex& fleet, const BenchmarkPresence& benchmark_presence,
                                        Time accepted_at, std::span<MetricState> states,
                                        std::span<NodeEvidence> nodes) {
    excuse_slots(fleet, accepted_at, states, nodes);
    excuse_rollout_lag(fleet, states, nodes);
    return excuse_shared_falls(fleet, benchmark_presence, accepted_at, nodes);
}

void name_shared_causes(const FleetIndex& fleet, std::span<const MetricState> states,
                        const Topology& topology, Judgement& judgement) {
    blame_shared_storage(fleet, states, judgement);
    find_shared_causes(fleet, topology, judgement);
    std::ranges::move(cohort_findings(fleet, states), std::back_inserter(judgement.findings));
}

}  // namespace fleetvet::validator
