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

double Contrasts::lag(std::size_t results) const {
    return cut.for_tests(K("LB", 1)).tolerance({0, std::hypot(fit.devices.spread, noise * std::sqrt(variance_of_median(results))), fit.devices.count});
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
