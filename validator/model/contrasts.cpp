#include "validator/model/contrasts.hpp"

#include <algorithm>
#include <cmath>

#include "core/stats/distributions.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/model/knob.hpp"

namespace fleetvet::validator {

double Contrasts::fall(std::size_t repeats, const Baseline& baseline) const {
    const double lasting = std::hypot(noise * std::sqrt(baseline.variance), fit.wander);
    if (repeats == 1) return cut.tolerance({0, std::hypot(noise, lasting), fit.noise.count});
    // Noise must strike each time, so each result may be as rare as that root of the chance.
    const double passing = student_upper_quantile(std::pow(cut.chance() * K("RC", 1), 1 / static_cast<double>(repeats)), fit.tail_dof);
    // What moves a lone node may be the weather, which only a cohort would show.
    return cut.with_floor(fit.knows_cohort ? std::clamp(K("RI", 2.5) * (fit.rise - K("RN", 1.5) * fit.noise.spread) / cut.min_deviation(), K("FL", 0.5), 1.0) : 1).tolerance({0, std::hypot(noise * passing / cut.sigmas(), lasting), fit.noise.count});
}

double Contrasts::doubt(const Baseline& baseline) const {
    const double rare = student_upper_quantile(std::min(0.1, K("AS", 100) * cut.chance()), fit.tail_dof);
    return std::max(fall(2, baseline), noise * rare);
}

double Contrasts::lag(std::size_t results, RobustFit band) const {
    // More results average out the noise, but not the rest of the criterion's spread, such as rounding.
    band.spread = std::sqrt(std::max(0.0, band.spread * band.spread - 2 * fit.noise.spread * fit.noise.spread));
    const double spread = std::hypot(fit.devices.spread, noise * std::sqrt(variance_of_median(results)));
    return std::max(band.count > 0 ? cut.tolerance(band) : 0, cut.for_tests(K("LB", 1)).tolerance({0, spread, fit.devices.count}));
}

std::optional<Sensitivity> sensitivity_of(const FleetIndex& fleet, std::uint32_t column, const MetricState& state, const HistoryModel* model) {
    const Criterion* criterion = state.criterion;
    if (criterion == nullptr || !is_speed(*criterion, state.scale)) return std::nullopt;
    const Threshold& cut = fleet.cut(fleet.columns()[column]);
    double now = std::min(state.tolerance, cut.gross_loss(state.scale, state.level));
    double after_rerun = now;
    double from_the_start = now;
    if (model != nullptr && model->fit_of(column).noise.count > 0) {
        const TrackFit& fit = model->fit_of(column);
        const Contrasts limits{fit, cut};
        const Baseline baseline = baseline_of(std::vector<double>(fit.results + 1), 1);
        if (fit.results >= min_results_to_lag && fit.devices.count > 0)
            from_the_start = std::min(now, limits.lag(fit.results, criterion->level));
        now = std::min(now, limits.fall(1, baseline));
        // The better of two results lies about half a spread above the truth.
        after_rerun = std::min(now, limits.doubt(baseline)) + fit.noise.spread / 2;
        now = std::max({now, after_rerun, passing_depth(model->deepest_dip(column))});
    }
    const auto share = [&](double gap) { return -state.scale.deviation(state.level.center - gap, state.level.center); };
    return Sensitivity{criterion->cohort, criterion->benchmark, criterion->metric, criterion->unit, share(now), share(after_rerun), share(from_the_start)};
}

Contrasts contrasts_of(const Track& track, const TrackFit& fit, const Threshold& cut) {
    Contrasts contrasts{fit, cut.for_tests(K("BU", 1) * (track.metrics > 1 ? K("PU", 3) * static_cast<double>(track.metrics) : 1))};
    std::vector<double> steps;
    for (std::size_t i = 1; i + 2 < track.levels.size(); ++i) steps.push_back(std::abs(track.levels[i] - track.levels[i - 1]));
    if (steps.empty() || fit.noise.spread == 0) return contrasts;
    // Some devices are noisy by nature. A few results say little of that, so the cohort keeps a say.
    const auto count = static_cast<double>(steps.size());
    const double ratio = std::clamp(1.05 * median_of(steps) / fit.noise.spread, K("LO", 1), K("HI", 6));
    contrasts.noise *= std::pow(ratio, count / (count + K("D0", 10)));
    return contrasts;
}

}  // namespace fleetvet::validator
