#include "core/stats/t_test.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/stats/distributions.hpp"

namespace fleetvet::inline core {
namespace {

/// In the spread between units, also for pairs, so that sizes can be set side by side.
std::optional<double> hedges_g(const Moments& first, const Moments& second) {
    const double dof = first.count + second.count - 2;
    const double squares = (first.count - 1) * first.variance + (second.count - 1) * second.variance;
    if (dof < 2 || squares <= 0) return std::nullopt;
    return (second.mean - first.mean) / std::sqrt(squares / dof) * (1 - 3 / (4 * dof - 1));
}

}  // namespace

Difference::Uncertainty uncertainty_of(double estimate, double variance, double degrees) {
    if (variance <= 0) return {estimate, estimate, estimate == 0 ? 1.0 : 0.0};
    const double dof = degrees >= 1 ? degrees : 1;
    const double standard_error = std::sqrt(variance);
    const double reach = standard_error * student_upper_quantile(0.025, dof);
    return {estimate - reach, estimate + reach,
            2 * student_upper_tail(std::abs(estimate) / standard_error, dof), standard_error, dof};
}

double welch_dof(double first, double first_dof, double second, double second_dof) {
    const double share = first + second > 0 ? first / (first + second) : 0;
    return 1 / (share * share / first_dof + (1 - share) * (1 - share) / second_dof);
}

Moments moments_of(std::span<const double> values) {
    Moments moments;
    double squares = 0;
    for (const double value : values) {
        const double step = value - moments.mean;
        moments.mean += step / ++moments.count;
        squares += step * (value - moments.mean);
    }
    if (moments.count > 1) moments.variance = squares / (moments.count - 1);
    return moments;
}

Difference paired_difference(std::span<const double> first, std::span<const double> second) {
    std::vector<double> gains(first.size());
    std::ranges::transform(second, first, gains.begin(), std::minus{});
    const Moments gain = moments_of(gains);
    Difference difference{gain.mean, std::nullopt, hedges_g(moments_of(first), moments_of(second))};
    if (gain.count > 1)
        difference.uncertainty = uncertainty_of(gain.mean, gain.variance / gain.count, gain.count - 1);
    return difference;
}

Difference unpaired_difference(std::span<const double> first, std::span<const double> second) {
    const Moments a = moments_of(first);
    const Moments b = moments_of(second);
    Difference difference{b.mean - a.mean, std::nullopt, hedges_g(a, b)};
    if (a.count < 2 || b.count < 2) return difference;
    const double of_a = a.variance / a.count;
    const double of_b = b.variance / b.count;
    const double dof = welch_dof(of_a, a.count - 1, of_b, b.count - 1);
    difference.uncertainty = uncertainty_of(difference.estimate, of_a + of_b, dof);
    return difference;
}

}  // namespace fleetvet::inline core
