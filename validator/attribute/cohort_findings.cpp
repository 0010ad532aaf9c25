#include "validator/attribute/cohort_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "validator/detect/health_warnings.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// With fewer, it is their number that makes a tolerance wide, rather than their noise.
constexpr std::size_t enough_devices = 8;

/// Builds the findings of one cohort.
class CohortReview {
public:
    CohortReview(const FleetIndex& fleet, std::span<const MetricState> states, std::uint32_t cohort,
                 std::vector<std::size_t> columns)
        : fleet_(fleet), states_(states), cohort_(fleet.cohorts()[cohort]), columns_(std::move(columns)) {}

    void add_to(std::vector<FleetFinding>& findings) const {
        for (auto finding : {change(), split(), slow_majority(), small(), noisy(), no_direction()}) {
            if (finding) findings.push_back(std::move(*finding));
        }
    }

private:
    struct Affected {
        FleetFinding finding;
        std::vector<std::size_t> columns;  // the heaviest first
    };

    /// The columns that `weight` gives more than 0.
    template <typename Weight>
    std::optional<Affected> affected(FleetFinding::Kind kind, Weight weight) const {
        std::vector<std::size_t> columns;
        const auto weight_of = [&](std::size_t i) -> double {
            return weight(fleet_.columns()[i], states_[i]);
        };
        std::ranges::copy_if(columns_, std::back_inserter(columns),
                             [&](std::size_t i) { return weight_of(i) > 0; });
        if (columns.empty()) return std::nullopt;
        std::ranges::stable_sort(columns, std::greater{}, weight_of);
        const Criterion& first = fleet_.columns()[columns[0]].blank;
        FleetFinding finding{kind, cohort_.name, first.benchmark, first.metric};
        for (const std::size_t i : columns)
            finding.metrics.push_back(fleet_.columns()[i].blank.benchmark + '/' +
                                      fleet_.columns()[i].blank.metric);
        return Affected{std::move(finding), std::move(columns)};
    }

    [[nodiscard]] std::vector<std::string> names_in(const Affected& found,
                                                    std::vector<std::uint32_t> MetricState::*list) const {
        std::set<std::uint32_t> nodes;
        for (const std::size_t i : found.columns)
            nodes.insert((states_[i].*list).begin(), (states_[i].*list).end());
        std::vector<std::string> names;
        for (const std::uint32_t node : nodes) names.push_back(fleet_.nodes()[node].name);
        return names;
    }

    static std::string others(const FleetFinding& finding) {
        return finding.metrics.size() == 1 ? ""
                                           : " and on " + counted(finding.metrics.size() - 1, "other metric");
    }

    static std::string movement(Symptom symptom, double deviation) {
        switch (symptom) {
            case Symptom::stutter: return "now stutters by " + format_percent(deviation);
            case Symptom::sag: return "now sags by " + format_percent(deviation);
            case Symptom::count: return "now counts far more";
            default: return "is " + format_percent(deviation) + (deviation < 0 ? " worse" : " better");
        }
    }

    [[nodiscard]] std::optional<FleetFinding> change() const {
        // Any loss outweighs any gain.
        auto found = affected(FleetFinding::Kind::change, [](auto&, const MetricState& state) {
            return !state.change ? 0 : state.change->gain < 0 ? 1e6 - state.change->gain : state.change->gain;
        });
        if (!found) return std::nullopt;
        FleetFinding& finding = found->finding;
        const MetricState& worst = states_[found->columns[0]];
        const Change& change = *worst.change;
        if (change.symptom != Symptom::count) finding.deviation = worst.scale.deviation(change.gain, 0);
        finding.since = change.since;
        finding.nodes = names_in(*found, &MetricState::lagging_nodes);
        std::vector<std::string> changed;
        for (const std::size_t i : found->columns) {
            for (const auto& [software, before] : states_[i].change->versions_before) {
                const auto now = states_[i].versions.find(software);
                if (now == states_[i].versions.end() || now->second == before) continue;
                if (std::ranges::count(finding.versions, software, &FleetFinding::VersionChange::software) >
                    0)
                    continue;
                finding.versions.push_back({software, before, now->second});
                changed.push_back(fmt::format("{} {} to {}", software, before, now->second));
            }
        }
        finding.message =
            fmt::format("fleet-wide change: most of {} {} on {}{}{}", cohort_phrase(cohort_.name),
                        movement(change.symptom, finding.deviation.value_or(0)),
                        change.place.empty() ? "" : device_phrase(change.place) + ' ', finding.metrics[0],
                        others(finding));
        if (change.from_version > 0)
            finding.message += fmt::format(" than in criteria version {}", change.from_version);
        if (change.since) finding.message += ", since " + format_time(*change.since);
        if (!changed.empty()) finding.message += "; changed with it: " + join(changed, ", ");
        if (!finding.nodes.empty()) finding.message += "; still at the old level: " + some_of(finding.nodes);
        finding.message += nobody_is_blamed;
        if (change.gain < 0) finding.message += "; if it is meant, run `fleetvet learn --accept`";
        if (change.symptom != Symptom::count &&
            severity_of(change.gain, fleet_.settings().alpha) == Verdict::defective)
            finding.severity = Verdict::defective;
        return finding;
    }

    [[nodiscard]] std::optional<FleetFinding> split() const {
        auto found = affected(FleetFinding::Kind::split, [](auto&, const MetricState& state) {
            return state.slower.count > 0 ? state.level.center - state.slower.center : 0;
        });
        if (!found) return std::nullopt;
        FleetFinding& finding = found->finding;
        const MetricState& widest = states_[found->columns[0]];
        finding.deviation = widest.scale.deviation(widest.slower.center, widest.level.center);
        finding.nodes = names_in(*found, &MetricState::slower_nodes);
        finding.message = fmt::format(
            "{} splits into two populations of about equal size on {} ({} against {}){}. The slower nodes "
            "are inconclusive: "
            "find what sets them apart, and give them a cohort of their own if that is by design",
            cohort_phrase(cohort_.name), finding.metrics[0],
            format_value(widest.scale.value(widest.slower.center)),
            format_value(widest.scale.value(widest.level.center)), others(finding));
        return finding;
    }

    [[nodiscard]] std::optional<FleetFinding> slow_majority() const {
        auto found =
            affected(FleetFinding::Kind::split, [](auto&, const MetricState& state) { return state.lead; });
        if (!found) return std::nullopt;
        FleetFinding& finding = found->finding;
        const MetricState& widest = states_[found->columns[0]];
        const double center = widest.level.center;
        finding.deviation = widest.scale.deviation(center, center + widest.lead);
        finding.nodes = names_in(*found, &MetricState::faster_nodes);
        finding.message = fmt::format(
            "most of {} is {} worse on {} than {} ({} against {}){}. Either most nodes are slow, or the "
            "faster "
            "ones need a cohort of their own",
            cohort_phrase(cohort_.name), format_percent(*finding.deviation), finding.metrics[0],
            some_of(finding.nodes), format_value(widest.scale.value(center)),
            format_value(widest.scale.value(center + widest.lead)), others(finding));
        // No difference between sound devices of one kind is this large, on this many.
        const double unsound_lead = std::log(1.25);
        if (widest.lead > unsound_lead &&
            10 * widest.faster_nodes.size() >= fleet_.columns()[found->columns[0]].nodes)
            finding.severity = Verdict::inconclusive;
        return finding;
    }

    /// A fleet comparison is made, but on so few devices that its tolerance is far wider than their spread.
    [[nodiscard]] std::optional<FleetFinding> blunt() const {
        auto found = affected(FleetFinding::Kind::small_cohort,
                              [](const FleetIndex::MetricGroup& column, const MetricState& state) {
                                  return state.criterion != nullptr && column.devices < enough_devices &&
                                                 !is_node_health(column.blank.benchmark)
                                             ? state.criterion->tolerance
                                             : 0;
                              });
        if (!found) return std::nullopt;
        const std::size_t widest = found->columns[0];
        found->finding.message =
            fmt::format("{} is small, so its tolerances are wide: with {}, only faults beyond {} show on {}",
                        cohort_phrase(cohort_.name), counted(fleet_.columns()[widest].devices, "device"),
                        format_percent(states_[widest].criterion->tolerance), found->finding.metrics[0]);
        return found->finding;
    }

    [[nodiscard]] std::optional<FleetFinding> small() const {
        auto found =
            affected(FleetFinding::Kind::small_cohort, [](const FleetIndex::MetricGroup& column, auto&) {
                return column.is_judged() && !column.is_fleet() && !is_judged_on_node(column.blank) &&
                       !is_node_health(column.blank.benchmark);
            });
        if (!found) return blunt();
        FleetFinding& finding = found->finding;
        const bool alone = cohort_.nodes.size() == 1;
        finding.message =
            alone ? fmt::format("there is no fleet to compare with: {} is the only node{}",
                                fleet_.nodes()[cohort_.nodes[0]].name,
                                cohort_.name.empty() ? "" : " of " + cohort_phrase(cohort_.name))
                  : fmt::format(
                        "{} has too few results to compare {}: that takes four devices on two nodes or more",
                        cohort_phrase(cohort_.name), some_of(finding.metrics));
        finding.message += alone
                               ? ". Only sibling devices, published figures and a device's own past are used"
                               : ". Between nodes, only gross differences show";
        return finding;
    }

    [[nodiscard]] std::optional<FleetFinding> noisy() const {
        // Criteria alone do not say what a past would show, so `learn` names only what is hopeless.
        const auto smallest_fault = [&](const auto&, const MetricState& state) {
            if (state.sensitivity) return state.sensitivity->is_blind() ? state.sensitivity->after_rerun : 0;
            return state.criterion != nullptr && is_too_noisy(*state.criterion, fleet_.settings().alpha)
                       ? state.criterion->tolerance
                       : 0;
        };
        auto found = affected(FleetFinding::Kind::noisy,
                              [&](const FleetIndex::MetricGroup& column, const MetricState& state) {
                                  return column.devices < enough_devices ? 0 : smallest_fault(column, state);
                              });
        if (!found) return std::nullopt;
        FleetFinding& finding = found->finding;
        finding.deviation = -smallest_fault(0, states_[found->columns[0]]);
        finding.message = fmt::format(
            "blind to a fault of {:.0f}% in {}: {}. Given how many devices there are and how much they vary, "
            "only faults beyond {} show{}",
            100 * Sensitivity::wanted, cohort_phrase(cohort_.name), some_of(finding.metrics),
            format_percent(*finding.deviation), finding.metrics.size() == 1 ? "" : " on the first");
        return finding;
    }

    /// Silent about a benchmark that judges other metrics: those beside them are context, such as
    /// temperatures.
    [[nodiscard]] std::optional<FleetFinding> no_direction() const {
        std::set<std::string_view> judged;
        for (const std::size_t i : columns_) {
            if (fleet_.columns()[i].is_judged()) judged.insert(fleet_.columns()[i].blank.benchmark);
        }
        auto found =
            affected(FleetFinding::Kind::no_direction, [&](const FleetIndex::MetricGroup& column, auto&) {
                return !judged.contains(column.blank.benchmark);
            });
        if (!found) return std::nullopt;
        found->finding.message = fmt::format(
            "not judged, since it is not known whether higher or lower is better: {}. Say which under "
            "`directions` in the config",
            some_of(found->finding.metrics));
        return found->finding;
    }

    const FleetIndex& fleet_;
    std::span<const MetricState> states_;
    const FleetIndex::Cohort& cohort_;
    std::vector<std::size_t> columns_;
};

}  // namespace

bool is_too_noisy(const Criterion& criterion, double alpha) {
    return criterion.repeatability <= alpha && criterion.tolerance > 1 - alpha;
}

std::optional<Change> change_from_criteria(const MetricState& state, const Threshold& cut) {
    const Criterion* criterion = state.criterion;
    if (criterion == nullptr || state.scale.kind == Scale::Kind::counter) return std::nullopt;
    const double tolerance = cut.center_tolerance(state.level.spread, state.level.count);
    if (const double loss = criterion->best_level - state.level.center; loss > tolerance) {
        return Change{.gain = -loss, .from_version = criterion->best_version};
    }
    if (const double gain = state.level.center - criterion->level.center; gain > tolerance)
        return Change{gain};
    return std::nullopt;
}

std::vector<FleetFinding> cohort_findings(const FleetIndex& fleet, std::span<const MetricState> states) {
    std::vector<std::vector<std::size_t>> columns(fleet.cohorts().size());
    for (std::size_t i = 0; i < states.size(); ++i) {
        if (fleet.columns()[i].devices > 0) columns[fleet.columns()[i].cohort].push_back(i);
    }
    std::vector<FleetFinding> findings;
    for (std::uint32_t cohort = 0; cohort < columns.size(); ++cohort) {
        CohortReview(fleet, states, cohort, std::move(columns[cohort])).add_to(findings);
    }
    return findings;
}

}  // namespace fleetvet::validator
