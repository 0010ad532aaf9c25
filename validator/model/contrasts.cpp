#include "validator/model/contrasts.hpp"

#include <algorithm>
#include <cmath>

#include "core/stats/distributions.hpp"
#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

// Shares of a comparison's false alarms. A fault of a part slows most metrics of a benchmark, so their pooled
// track gets the most. The slow side of a fleet is skewed, so a lag gets the least.
constexpr double share_of_one_metric = 0.2;
constexpr double share_of_pooled_metric = 5;
constexpr double share_of_lag = 0.2;

/// A needless rerun costs this much less than a false finding.
constexpr double reruns_per_false_alarm = 20;

/// A repeated fall may count from half the least deviation, where the cohort shows that nothing healthy moves
/// that far and stays. What moves a lone node may be the weather, which only a cohort would show.
double share_of_min_deviation(const TrackFit& fit, const Threshold& cut) {
    constexpr double safety_factor = 2.5;
    return fit.knows_cohort ? std::clamp(safety_factor * fit.rise / cut.min_deviation(), 0.5, 1.0) : 1;
}

}  // namespace

Contrasts::Contrasts(const TrackFit& fit, const Threshold& cut, std::size_t metrics)
    : fit_(fit),
      cut_(cut.with_chance(metrics > 1 ? share_of_pooled_metric * static_cast<double>(metrics)
                                       : share_of_one_metric)),
      noise_(fit.noise.spread) {}

Contrasts::Contrasts(const TrackFit& fit, const Threshold& cut, const Track& track)
    : Contrasts(fit, cut, track.metrics) {
    std::vector<double> steps;
    for (std::size_t i = 1; i + 2 < track.levels.size(); ++i)
        steps.push_back(std::abs(track.levels[i] - track.levels[i - 1]));
    if (steps.empty() || noise_ == 0) return;
    // Some devices are noisy by nature. A few results say little of that, so the cohort keeps a say.
    constexpr double spreads_per_step = 1.05;
    constexpr double max_ratio = 6;
    constexpr double steps_of_cohort = 10;
    const auto count = static_cast<double>(steps.size());
    const double ratio = std::clamp(spreads_per_step * median_of(steps) / noise_, 1.0, max_ratio);
    noise_ *= std::pow(ratio, count / (count + steps_of_cohort));
}

double Contrasts::fall(std::size_t repeats, const Baseline& baseline) const {
    const double lasting = std::hypot(noise_ * std::sqrt(baseline.variance), fit_.wander);
    if (repeats == 1) return cut_.tolerance({0, std::hypot(noise_, lasting), fit_.noise.count});
    // Noise must strike each time, so each result may be as rare as that root of the chance.
    const double passing =
        noise_ *
        student_upper_quantile(std::pow(cut_.chance(), 1 / static_cast<double>(repeats)), fit_.tail_dof);
    return cut_.with_floor(share_of_min_deviation(fit_, cut_))
        .tolerance({0, std::hypot(passing / cut_.sigmas(), lasting), fit_.noise.count});
}

double Contrasts::doubt(const Baseline& baseline) const {
    return std::max(
        fall(2, baseline),
        noise_ * student_upper_quantile(cut_.with_chance(reruns_per_false_alarm).chance(), fit_.tail_dof));
}

double Contrasts::lag(std::size_t results) const {
    const double spread = std::hypot(fit_.devices.spread, noise_ * std::sqrt(variance_of_median(results)));
    return cut_.with_chance(share_of_lag).tolerance({0, spread, fit_.devices.count});
}

std::optional<Sensitivity> sensitivity_of(const FleetIndex& fleet, std::uint32_t column,
                                          const MetricState& state, const HistoryModel* model) {
    const Criterion* criterion = state.criterion;
    if (criterion == nullptr || !is_speed(*criterion, state.scale)) return std::nullopt;
    const Threshold& cut = fleet.cut(fleet.columns()[column]);
    double now = std::min(state.tolerance, cut.gross_loss(state.scale, state.level));
    double after_rerun = now;
    double from_the_start = now;
    if (model != nullptr && model->fit_of(column).noise.count > 0) {
        const TrackFit& fit = model->fit_of(column);
        const Contrasts limits(fit, cut);
        const Baseline baseline = baseline_of(std::vector<double>(fit.results + 1), 1);
        if (fit.results >= min_baseline && fit.devices.count > 0)
            from_the_start = std::min(now, limits.lag(fit.results));
        now = std::min(now, limits.fall(1, baseline));
        // The better of two results lies about half a spread above the truth.
        after_rerun =
            std::min(now, fit.results >= min_baseline ? limits.doubt(baseline) : now) + fit.noise.spread / 2;
        now = std::max({now, after_rerun, passing_depth(model->deepest_dip(column))});
    }
    const auto share = [&](double gap) {
        return -state.scale.deviation(state.level.center - gap, state.level.center);
    };
    return Sensitivity{criterion->cohort, criterion->benchmark, criterion->metric,    criterion->unit,
                       share(now),        share(after_rerun),   share(from_the_start)};
}

}  // namespace fleetvet::validator
