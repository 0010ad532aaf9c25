#include "selector/simulation/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/stats/distributions.hpp"

namespace fleetvet::selector {

namespace {

double mean_over_seeds(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The covariance of the two means, times the square of Student's quantile: of one with itself, its margin's
/// square.
double squared_margin(std::span<const double> one, std::span<const double> other) {
    if (one.size() < 2) return Estimate::unknown;
    const auto n = static_cast<double>(one.size());
    const double one_mean = mean_over_seeds(one);
    const double other_mean = mean_over_seeds(other);
    double sum = 0;
    for (std::size_t i = 0; i < one.size(); ++i) sum += (one[i] - one_mean) * (other[i] - other_mean);
    return std::pow(student_upper_quantile(0.025, n - 1), 2) * sum / (n - 1) / n;
}

}  // namespace

Estimate estimate_mean(std::span<const double> values) {
    return estimate_ratio(values, std::vector<double>(values.size(), 1));
}

Estimate estimate_ratio(std::span<const double> above, std::span<const double> below) {
    const double base = mean_over_seeds(below);
    const double ratio = mean_over_seeds(above) / base;
    if (above.size() < 2 || !std::isfinite(ratio)) return {ratio};
    std::vector<double> residuals;
    residuals.reserve(above.size());
    for (std::size_t i = 0; i < above.size(); ++i) residuals.push_back(above[i] - ratio * below[i]);
    const double margin = std::sqrt(squared_margin(residuals, residuals)) / base;
    return {ratio, std::max(ratio - margin, 0.0), ratio + margin};
}

Estimate estimate_difference(std::span<const double> differences) {
    const double mean = mean_over_seeds(differences);
    const double margin = std::sqrt(squared_margin(differences, differences));
    return {mean, mean - margin, mean + margin};
}

Estimate estimate_share(std::span<const double> part, std::span<const double> whole) {
    const double x = mean_over_seeds(part);
    const double y = mean_over_seeds(whole);
    // The shares r for which the interval of part − r × whole holds 0 are those with a r² − 2 b r + c ≤ 0.
    const double a = y * y - squared_margin(whole, whole);
    if (y <= 0 || a <= 0) return {};
    const double b = x * y - squared_margin(part, whole);
    const double c = x * x - squared_margin(part, part);
    const double root = std::sqrt(std::max(b * b - a * c, 0.0));
    return {x / y, (b - root) / a, (b + root) / a};
}

Estimate reciprocal(const Estimate& estimate) {
    return {1 / estimate.mean, 1 / estimate.high, 1 / estimate.low};
}

}  // namespace fleetvet::selector
