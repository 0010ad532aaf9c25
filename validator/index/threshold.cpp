#include "validator/index/threshold.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/stats/distributions.hpp"

namespace fleetvet::validator {
namespace {

/// The share of healthy nodes that each kind of comparison may flag.
constexpr double false_alarm_budget = 3e-4;

constexpr double max_chance = 0.1;

}  // namespace

Threshold::Threshold(double results_per_node, double min_deviation)
    : chance_(false_alarm_budget / std::max(results_per_node, 1.0)),
      sigmas_(normal_upper_quantile(chance_)),
      min_deviation_(min_deviation) {}

Threshold Threshold::with_chance(double factor) const {
    Threshold changed = *this;
    changed.chance_ = std::min(chance_ * factor, max_chance);
    changed.sigmas_ = normal_upper_quantile(changed.chance_);
    return changed;
}

Threshold Threshold::with_floor(double share) const {
    Threshold lowered = *this;
    lowered.min_deviation_ *= share;
    return lowered;
}

double Threshold::tolerance(const RobustFit& band, double plausible_spread) const {
    constexpr double efficiency = 0.8;  // of the clipped standard deviation
    constexpr double max_widening = 2.2;
    const double count = std::max(band.count, 2.0);
    const double dof = efficiency * (count - 1);
    const double exact =
        student_upper_quantile(chance_, std::max(dof, 2.0)) * band.spread * std::sqrt(1 + 1 / count);
    // Student's cut for a handful of devices allows for spreads that no real metric has.
    const double widening = std::min(1 + (sigmas_ * sigmas_ + 1) / (4 * dof), max_widening);
    const double gross = sigmas_ * std::max(widening * band.spread, plausible_spread);
    const double by_chance = std::min(exact, gross);
    // Tight metrics have the heaviest tails, so the least deviation blends in rather than cuts off.
    return std::max(by_chance, min_deviation_ + by_chance / 2);
}

double Threshold::gross_loss(const Scale& scale, const RobustFit& band) const {
    constexpr double enough_devices = 20;
    if (scale.kind != Scale::Kind::ratio || band.count >= enough_devices) return HUGE_VAL;
    return std::max(std::numbers::ln2, 2 * min_deviation_);
}

double Threshold::center_tolerance(double spread, double count) const {
    // Two medians are compared, each with a variance of pi / 2 over the count.
    return tolerance({.spread = spread * std::sqrt(std::numbers::pi / std::max(count, 1.0)), .count = count});
}

double poisson_tail(double count, double mean) {
    if (count <= mean) return 1;
    int sign = 0;
    const double first_term = std::exp(count * std::log(mean) - mean - ::lgamma_r(count + 1, &sign));
    return std::min(1.0, first_term / (1 - mean / (count + 1)));  // later terms shrink at least by that ratio
}

}  // namespace fleetvet::validator
