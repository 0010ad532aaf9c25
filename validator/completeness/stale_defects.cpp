#include "validator/completeness/stale_defects.hpp"

#include <algorithm>
#include <map>

#include "validator/model/criterion_fit.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// The cohort's level at the moment nearest to `time`, less its level now.
double level_at(const CohortTrend& timeline, Time time) {
    const auto nearest = std::ranges::min_element(timeline.moments, {}, [&](const CohortTrend::Moment& one) {
        return std::chrono::abs(one.time - time);
    });
    return nearest == timeline.moments.end() ? 0 : nearest->level;
}

}  // namespace

std::vector<Finding> stale_defects(const FleetIndex& fleet, const BenchmarkPresence& benchmark_presence,
                                   std::uint32_t node, const Criteria& criteria,
                                   std::span<const MetricState> states,
                                   std::span<const CohortTrend> timelines) {
    const FleetIndex::Node& of = fleet.nodes()[node];
    std::vector<Finding> findings;
    if (of.stale().empty()) return findings;
    std::map<std::uint32_t, bool> stands;  // by benchmark
    const auto compare = [&](const Snapshot& snapshot, std::uint32_t index, const FleetIndex::Key& key) {
        const FleetIndex::MetricGroup& column = fleet.columns()[key.column];
        if (&snapshot < of.stale().data() || snapshot.time < fleet.rules().since) return;
        const std::string& benchmark = column.blank.benchmark;
        const auto [known, is_new] = stands.try_emplace(column.benchmark);
        if (is_new)
            known->second = benchmark_presence.run_of(node, benchmark) == nullptr &&
                            benchmark_presence.is_still_run(node, benchmark);
        const MetricState& state = states[key.column];
        const Criterion* criterion =
            state.criterion != nullptr ? state.criterion : criteria.find(column.blank);
        if (!known->second || criterion == nullptr || criterion->scale.kind != Scale::Kind::ratio) return;

        const Sample sample{&snapshot, index, node, key.place, snapshot.medians[index]};
        const RobustFit& band = criterion->is_split() ? criterion->slower : criterion->level;
        const double now =
            state.criterion != nullptr ? std::min(band.center, state.level.center) : band.center;
        const double expected = now + std::min(0.0, level_at(timelines[key.column], snapshot.time)) +
                                offsets_of(*criterion, fleet, {&sample, 1})[0];
        const double level = criterion->scale.level(sample.median);
        // The cohort's spread at that time is not known, and may have been wider.
        if (expected - level <= 2 * fleet.cut(column).tolerance(band) ||
            severity_of(level - expected, fleet.settings().alpha) != Verdict::defective)
            return;
        Finding& finding =
            findings.emplace_back(finding_about(snapshot, index, Symptom::slow, Against::fleet));
        set_levels(finding, criterion->scale, level, expected);
        finding.severity = Verdict::defective;
        finding.message = subject_of(finding) + " was " + comparison_of(finding, "the fleet") +
                          " when it was last measured";
    };
    fleet.for_each_current(of, compare, FleetIndex::Ages::any);
    return findings;
}

}  // namespace fleetvet::validator
