#include "validator/detect/vs_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <tuple>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/model/contrasts.hpp"
#include "validator/model/criterion_fit.hpp"
#include "validator/model/step_features.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// An earlier result repeats a finding if it reaches this share of the tolerance.
constexpr double repeating_share = 0.75;

/// How a track falls short in one contrast.
struct Shortfall {
    Against against = Against::history;
    double tolerance = 0;
    std::size_t repeats = 1;  ///< How many of the last results show it; 0 if one is only worth a rerun.
};

double best_of_last(std::span<const double> levels, std::size_t count) {
    return std::ranges::max(levels.last(std::min(count, levels.size())));
}

double gap_of(const Track& track, const Shortfall& shortfall) {
    if (shortfall.against != Against::history) return track.typical;
    return track.levels.back() - baseline_of(track.levels, std::max<std::size_t>(shortfall.repeats, 1)).level;
}

std::optional<Shortfall> find_fall(const Track& track, const TrackFit& fit, const Threshold& cut) {
    const std::span<const double> levels = track.levels;
    if (!may_have_fallen(levels, std::max(cut.min_deviation() / 2, 2 * fit.noise.spread)))
        return std::nullopt;
    const Contrasts limits(fit, cut, track);
    for (const std::size_t repeats : {2U, 3U, 4U, 6U}) {
        if (levels.size() < repeats + std::max(min_baseline, repeats - 1)) break;
        const Baseline baseline = baseline_of(levels, repeats);
        const double tolerance = limits.fall(repeats, baseline);
        if (baseline.level - best_of_last(levels, repeats) > tolerance)
            return Shortfall{Against::history, tolerance, repeats};
    }
    const Baseline baseline = baseline_of(levels, 1);
    const double fall = baseline.level - levels.back();
    const double tolerance = limits.fall(1, baseline);
    // One result of a derived track is no finding: its parts are judged themselves.
    if (fall > tolerance && !track.is_derived()) return Shortfall{Against::history, tolerance, 1};
    if (levels.size() > min_baseline && fall > limits.doubt(baseline))
        return Shortfall{Against::history, tolerance, 0};
    return std::nullopt;
}

/// A device that has been mended is not held to its old results.
std::optional<Shortfall> find_lag(const Track& track, const TrackFit& fit, const Threshold& cut,
                                  const MetricState& state) {
    if (state.criterion == nullptr || state.slower.count > 0 || fit.devices.count == 0 ||
        track.levels.size() < min_baseline ||
        track.typical > -std::max(cut.min_deviation(), 3 * fit.devices.spread) ||
        best_of_last(track.levels, 2) > track.typical / 2)
        return std::nullopt;
    const double tolerance = Contrasts(fit, cut, track).lag(track.levels.size());
    if (track.typical - std::min(0.0, track.is_relative
                                          ? fit.devices.center
                                          : state.criterion->level.center - state.level.center) >
        -tolerance)
        return std::nullopt;
    return Shortfall{track.is_relative ? Against::siblings : Against::fleet, tolerance, track.levels.size()};
}

/// The first of the unbroken run of last levels that are below `limit`.
std::size_t first_below(std::span<const double> levels, double limit) {
    std::size_t first = levels.size() - 1;
    while (first > 0 && levels[first - 1] < limit) --first;
    return first;
}

/// The results with which a device fell, if it keeps falling and recovering, far more often than its cohort.
std::vector<std::size_t> find_relapses(const Track& track, const TrackFit& fit, const Threshold& cut) {
    constexpr std::size_t min_falls = 3;
    constexpr std::size_t results_to_be_mended = 3;
    if (falls_in(track.levels, fit.min_dip).size() < min_falls) return {};
    const std::span<const double> levels = track.levels;
    const double depth = std::numbers::sqrt2 * Contrasts(fit, cut, track).fall(1, {});
    std::vector<std::size_t> falls = falls_in(levels, depth);
    const bool is_rare = falls.size() >= min_falls &&
                         poisson_tail(static_cast<double>(falls.size()),
                                      fit.fall_rate * static_cast<double>(levels.size())) < cut.chance();
    if (!is_rare || std::ranges::min(levels.last(results_to_be_mended)) >
                        std::min(levels[falls.back() - 1], baseline_of(levels, 1).level) - depth / 2)
        return {};
    return falls;
}

std::optional<Time> time_of(const DeviceSeries::Point& point) {
    return point.snapshot->time == unknown_time ? std::nullopt : std::optional(point.snapshot->time);
}

/// Says whether the fall came at once, and when it began.
void describe_fall(const Track& track, double gap, double noise, Finding& finding) {
    const std::span<const double> levels = track.levels;
    const double reference = levels.back() - gap;
    const std::size_t half_way = std::max<std::size_t>(first_below(levels, reference + gap / 2), 1);
    const bool at_once = levels[half_way] - levels[half_way - 1] < 0.6 * gap;
    const double first_sign = std::max(2 * noise, -gap / 10);
    const std::size_t onset =
        at_once ? half_way : std::min(half_way, first_below(levels, reference - first_sign));
    finding.symptom = at_once ? Symptom::step : Symptom::decline;
    finding.since = time_of(track.series->points[onset]);
    finding.message +=
        comparison_of(finding, "its own past") + (at_once ? ", in one step" : ", in a slow decline");
    if (finding.since) finding.message += (at_once ? " at " : " since ") + format_time(*finding.since);
}

class HistoryReview {
public:
    HistoryReview(const FleetIndex& fleet, std::span<const MetricState> states, const HistoryModel& model,
                  std::span<const DeviceSeries> series, std::span<const Track> tracks, NodeEvidence& node)
        : fleet_(fleet), states_(states), model_(model), series_(series), node_(node), tracks_(tracks) {}

    void find_faults() {
        for (std::size_t i = 0; i < node_.candidates.size(); ++i) {
            const Candidate& one = node_.candidates[i];
            if (one.is_of_level()) told_[{one.column, one.sample.place, one.finding.against}] = i;
        }
        for (const Track& track : tracks_) {
            const std::uint32_t column = track.series->column;
            const TrackFit& fit = model_.fit_of(track);
            if (fit.noise.count == 0 ||
                std::ranges::binary_search(states_[column].slower_nodes, track.series->latest.node))
                continue;
            for (const auto& found : {find_fall(track, fit, cut_of(column)),
                                      find_lag(track, fit, cut_of(column), states_[column])}) {
                if (found) add(track, *found);
            }
        }
    }

    void settle_candidates() {
        if (node_.candidates.empty()) return;
        std::map<std::pair<const Snapshot*, std::uint32_t>, const DeviceSeries*> series_of;
        for (const DeviceSeries& one : series_) series_of[{one.latest.snapshot, one.latest.index}] = &one;
        std::erase_if(node_.candidates, [&](Candidate& one) {
            const auto series = series_of.find({one.sample.snapshot, one.sample.index});
            if (series == series_of.end()) return false;
            if (!one.is_of_level()) confirm_by_steps(one, *series->second);
            const bool is_dip = one.is_of_level() && !settle_level(one, own_track(*series->second));
            if (is_dip) note_dip(one.finding.benchmark);
            return is_dip;
        });
    }

    /// Each of its falls may be a dip, so this comes after those are settled.
    void find_intermittent() {
        for (const Track& track : tracks_) {
            const DeviceSeries& series = *track.series;
            const TrackFit& fit = model_.fit_of(track);
            if (track.is_derived() || fit.fall_rate == 0) continue;
            const std::vector<std::size_t> falls = find_relapses(track, fit, cut_of(series.column));
            const Sample& sample = series.latest;
            const auto is_told = [&](const Candidate& one) {
                return one.column == series.column && one.sample.place == sample.place;
            };
            if (falls.empty() || std::ranges::any_of(node_.candidates, is_told)) continue;
            const double gap = track.levels[falls.back()] - track.levels[falls.back() - 1];
            const double level = series.points[falls.back()].level;
            Finding finding = finding_about(*sample.snapshot, sample.index, Symptom::slow, Against::history);
            set_levels(finding, states_[series.column].scale, level, level - gap);
            finding.severity = Verdict::suspect;
            finding.since = time_of(series.points[falls.front()]);
            finding.message = fmt::format(
                "{} keeps falling and recovering: {} times in {} runs, lately to {}", subject_of(finding),
                falls.size(), track.levels.size(), comparison_of(finding, "its own past"));
            node_.candidates.push_back({std::move(finding), series.column, sample, gap, fit.min_dip});
        }
    }

private:
    [[nodiscard]] const Threshold& cut_of(std::uint32_t column) const {
        return fleet_.cut(fleet_.columns()[column]);
    }

    [[nodiscard]] const Track& own_track(const DeviceSeries& series) const {
        const auto own = std::ranges::partition_point(
            tracks_, [&](const Track& track) { return !track.is_derived() && track.series < &series; });
        return *own;
    }

    void note_dip(const std::string& benchmark) {
        if (std::ranges::count(node_.dips, benchmark) == 0) node_.dips.push_back(benchmark);
    }

    /// The track of the one metric that shows most of what a pooled track does.
    [[nodiscard]] const Track* worst_metric(const Track& pooled, const Shortfall& shortfall) const {
        const Track* worst = nullptr;
        for (const Track& track : tracks_) {
            if (track.metrics > 1 || track.is_relative != pooled.is_relative ||
                !model_.are_pooled(*track.series, *pooled.series))
                continue;
            if (worst == nullptr || gap_of(track, shortfall) < gap_of(*worst, shortfall)) worst = &track;
        }
        return worst == nullptr ? &pooled : worst;
    }

    void add(const Track& found_in, const Shortfall& shortfall) {
        const Track& track = found_in.metrics > 1 ? *worst_metric(found_in, shortfall) : found_in;
        const DeviceSeries& series = *track.series;
        const Sample& sample = series.latest;
        const MetricState& state = states_[series.column];
        const Track& own = own_track(series);
        const double gap = gap_of(track, shortfall);
        // Its siblings' gain is not its loss.
        if (track.is_relative &&
            gap_of(own, shortfall) >
                (shortfall.against == Against::history ? gap / 2 : shortfall.tolerance / 2))
            return;
        if (shortfall.repeats == 0) return note_dip(sample.series().benchmark);
        const auto [told, is_new] =
            told_.try_emplace({series.column, sample.place, shortfall.against}, node_.candidates.size());
        if (!is_new) {
            if (shortfall.repeats > 1) node_.candidates[told->second].finding.confirmed = true;
            return;
        }

        Finding finding = finding_about(*sample.snapshot, sample.index, Symptom::slow, shortfall.against);
        finding.message = subject_of(finding) + " is ";
        const bool is_fall = shortfall.against == Against::history;
        const double level = series.points.back().level + (is_fall ? 0 : track.typical - track.levels.back());
        set_levels(finding, state.scale, level, level - gap);
        if (is_fall) {
            describe_fall(track, gap, model_.fit_of(track).noise.spread, finding);
        } else {
            finding.message += comparison_of(finding, reference_phrase(shortfall.against)) + " over " +
                               counted(shortfall.repeats, "run");
        }
        if (found_in.metrics > 1) finding.message += ", with most of that benchmark's metrics";
        // A baseline of a few runs has not seen all that a healthy machine does, so it asks for more.
        // Where there is a criterion, a defect must be that far below it too.
        constexpr std::size_t settled_baseline = 6;
        const double alpha = fleet_.settings().alpha;
        if (is_fall)
            finding.severity =
                severity_of(gap, own.levels.size() > settled_baseline ? alpha : 1 - 3 * (1 - alpha));
        if (state.criterion != nullptr)
            finding.severity = std::min(finding.severity, severity_of(own.levels.back(), alpha));
        finding.confirmed = shortfall.repeats > 1;
        node_.candidates.push_back({std::move(finding), series.column, sample, gap, shortfall.tolerance});
    }

    void confirm_by_steps(Candidate& candidate, const DeviceSeries& series) const {
        Finding& finding = candidate.finding;
        std::size_t first = series.points.size() - 1;
        const DeviceSeries::Point& previous = series.previous();
        const std::span<const double> steps = previous.snapshot->values(previous.index);
        if (finding.symptom == Symptom::floor) {
            while (first > 0 && series.points[first - 1].level < series.points.back().level - candidate.gap)
                --first;
        } else if (finding.symptom == Symptom::count) {
            first -= count_of(steps) > candidate.tolerance ? 1U : 0U;
        } else if (find_shape_fault(steps, previous.snapshot->medians[previous.index], *candidate.criterion,
                                    cut_of(candidate.column))) {
            --first;
            if (candidate.defective_if_confirmed) finding.severity = Verdict::defective;
        }
        finding.confirmed = first + 1 < series.points.size();
        candidate.onset = series.points[first].snapshot->time;
    }

    /// Returns false if the candidate is a first fall that may pass.
    bool settle_level(Candidate& candidate, const Track& track) const {
        Finding& finding = candidate.finding;
        const std::span<const double> levels = track.levels;
        const double reference = levels.back() - candidate.gap;
        const double previous = levels[levels.size() - 2];
        const std::size_t first = first_below(levels, reference - repeating_share * candidate.tolerance);
        const double defect_gap = -std::log(fleet_.settings().alpha);
        finding.confirmed =
            finding.confirmed ||
            (first + 1 < levels.size() &&
             reference - previous > std::min(-candidate.gap / 2, repeating_share * defect_gap));
        candidate.onset = track.series->points[first].snapshot->time;
        if (!finding.since && first > 0 && (first + 1 < levels.size() || !finding.confirmed))
            finding.since = time_of(track.series->points[first]);
        if (finding.confirmed && candidate.defective_if_confirmed) finding.severity = Verdict::defective;

        const TrackFit& fit = model_.fit_of(track);
        const double dips = std::max(model_.deepest_dip(candidate.column), deepest_dip(track, fit.min_dip));
        const double fall = std::min(previous - levels.back(), -candidate.gap);
        if (dips == 0 || fall > std::clamp(2 * dips, max_dip, gross_fall)) return true;
        if (reference - previous < repeating_share * defect_gap) finding.severity = Verdict::suspect;
        // A device that dips where its cohort does not is worth a look.
        return finding.confirmed ||
               fall > passing_depth(fit.fall_rate > 0 ? model_.deepest_dip(candidate.column) : dips);
    }

    const FleetIndex& fleet_;
    std::span<const MetricState> states_;
    const HistoryModel& model_;
    std::span<const DeviceSeries> series_;
    NodeEvidence& node_;
    std::span<const Track> tracks_;
    std::map<std::tuple<std::uint32_t, std::uint32_t, Against>, std::size_t>
        told_;  // the candidate of a column and place
};

/// One device's past says nothing of its neighbour, which may be a part that was put in today.
void drop_covered_by_history(const FleetIndex& fleet,
                             const std::map<std::uint32_t, std::size_t>& covered_by_history,
                             std::vector<NoReference>& uncompared) {
    if (covered_by_history.empty() || uncompared.empty()) return;
    std::map<std::uint32_t, std::size_t> devices;
    fleet.for_each_current(
        fleet.nodes()[uncompared[0].node],
        [&](const Snapshot&, std::uint32_t, const FleetIndex::Key& key) { ++devices[key.column]; });
    std::erase_if(uncompared, [&](const NoReference& one) {
        const auto found = covered_by_history.find(one.column);
        return (one.reason == NoReference::Reason::no_peers || one.reason == NoReference::Reason::no_past) &&
               found != covered_by_history.end() && found->second == devices[one.column];
    });
}

}  // namespace

void compare_with_history(const FleetIndex& fleet, std::span<const MetricState> states,
                          const HistoryModel& model, std::span<const DeviceSeries> series,
                          std::span<const Track> tracks, NodeEvidence& node) {
    std::map<std::uint32_t, std::size_t> covered_by_history;  // how many of the node's devices, by column
    for (const DeviceSeries& one : series) {
        const MetricState& state = states[one.column];
        if (model.fit_of(one.column).noise.count == 0) continue;
        if (state.criterion == nullptr) ++covered_by_history[one.column];
        node.has_past = node.has_past || is_speed(fleet.columns()[one.column].blank, state.scale);
    }
    drop_covered_by_history(fleet, covered_by_history, node.uncompared);
    HistoryReview review(fleet, states, model, series, tracks, node);
    review.find_faults();
    review.settle_candidates();
    review.find_intermittent();
}

}  // namespace fleetvet::validator
