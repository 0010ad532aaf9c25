#include "validator/model/mixture.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cmath>

#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

constexpr double sigmas_per_mad = 1.4826;

double length_of(std::span<const double> levels) {
    return static_cast<double>(levels.size());
}

/// The upper median of the distances from `center`: the half that is nearest to it lies in one run.
double median_distance(std::span<const double> sorted, double center) {
    const std::size_t half = sorted.size() / 2;
    std::size_t low = 0;
    for (std::size_t high = sorted.size() - half - 1; low < high;) {
        const std::size_t middle = (low + high) / 2;
        if (center - sorted[middle] > sorted[middle + half + 1] - center) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return std::max(center - sorted[low], sorted[low + half] - center);
}

double standard_deviation(std::span<const double> levels, double near_mean) {
    if (levels.size() < 2) return 0;
    double sum = 0;
    double squares = 0;
    for (const double level : levels) {
        sum += level - near_mean;
        squares += (level - near_mean) * (level - near_mean);
    }
    return std::sqrt(std::max(0.0, squares - sum * sum / length_of(levels)) / (length_of(levels) - 1));
}

/// How many levels lie below the cut that best parts them in two (Otsu's method), or 0 for no cut.
/// The far ends are pulled in, so that a few wild levels do not take the cut for themselves.
std::size_t best_cut(std::span<const double> sorted) {
    const std::size_t least = std::max<std::size_t>(2, sorted.size() / 10);
    if (sorted.size() < 2 * least) return 0;
    const double low = sorted[least - 1];
    const double high = sorted[sorted.size() - least];
    const auto height = [&](double level) { return std::clamp(level, low, high) - low; };
    double total = 0;
    for (const double level : sorted) total += height(level);
    const double mean = total / length_of(sorted);
    std::size_t cut = 0;
    double best_squared = 0;
    double best_sizes = 1;
    double below = 0;
    for (std::size_t count = 1; count + least <= sorted.size(); ++count) {
        below += height(sorted[count - 1]) - mean;
        const auto sizes = static_cast<double>(count * (sorted.size() - count));
        if (count < least || below * below * best_sizes <= best_squared * sizes) continue;
        best_squared = below * below;
        best_sizes = sizes;
        cut = count;
    }
    return cut;
}

/// Widens the band, at most twofold, where its worse side thins out far more slowly than a normal
/// distribution does, as on shared cloud hosts. Faults lie apart from the band and do not widen it.
RobustFit allow_for_tail(RobustFit band, std::span<const double> sorted, const Threshold& cut,
                         double weight) {
    constexpr double normal_near =
        0.0214;  // the share of a normal distribution from 2 to 3 sigma on one side
    constexpr double normal_far = 0.00132;  // and from 3 to 4
    const auto between = [&](double sigmas) {
        const auto below = [&](double reach) {
            return std::ranges::lower_bound(sorted, band.center - reach * band.spread);
        };
        return weight * static_cast<double>(below(sigmas) - below(sigmas + 1));
    };
    const double near = between(2);
    const double far = between(3);
    if (far >= 0.7 * near || poisson_tail(near, normal_near * band.count) > 0.05 ||
        poisson_tail(far, normal_far * band.count) > 1e-3) {
        return band;
    }
    // An exponential tail through the two counts, followed until it holds no more than chance allows.
    const double ratio = far / near;
    const double sigmas = 3 + std::log(cut.chance() * band.count * (1 - ratio) / far) / std::log(ratio);
    band.spread *= std::clamp(sigmas / cut.sigmas(), 1.0, 2.0);
    return band;
}

}  // namespace

void sort_levels(std::span<double> levels) {
    constexpr std::size_t worth_vectors = 48;
    if (levels.size() < worth_vectors) return std::sort(levels.begin(), levels.end());
    thread_local const hwy::Sorter sorter;
    sorter(levels.data(), levels.size(), hwy::SortAscending());
}

RobustFit fit_band(std::span<const double> sorted, double weight) {
    if (sorted.empty()) return {};
    constexpr double clipping_loss = 1.015;  // of a normal distribution's spread, at 3 sigma
    const double reach = 3 * (1 + 3 / length_of(sorted));
    RobustFit band{.center = sorted_quantile(sorted, 0.5)};
    band.spread = sigmas_per_mad * median_distance(sorted, band.center);
    for (int pass = 0; pass < 2; ++pass) {
        const std::span kept(std::ranges::lower_bound(sorted, band.center - reach * band.spread),
                             std::ranges::upper_bound(sorted, band.center + reach * band.spread));
        if (kept.empty()) break;
        band.center = sorted_quantile(kept, 0.5);
        band.spread = clipping_loss * standard_deviation(kept, band.center);
        band.count = length_of(kept) * weight;
    }
    return band;
}

Population fit_population(std::span<double> levels, const Threshold& cut, double weight) {
    sort_levels(levels);
    const std::span<const double> sorted = levels;
    const std::size_t below = best_cut(sorted);
    const auto one_population = [&](const RobustFit& band) {
        return Population{allow_for_tail(band, sorted, cut, weight)};
    };
    // Among four, one that is grossly slow must not take a healthy one with it and pass for a half.
    if (sorted.size() == 4 && sorted[1] - sorted[0] > std::max(cut.sigmas() * Threshold::usual_spread,
                                                               2 * (sorted[3] - sorted[1]))) {
        return one_population(fit_band(sorted.subspan(1), weight));
    }
    if (below == 0) return one_population(fit_band(sorted, weight));

    const double share = static_cast<double>(below) / length_of(sorted);
    const RobustFit slow = fit_band(sorted.first(below), weight);
    const RobustFit fast = fit_band(sorted.subspan(below), weight);
    const bool fast_minority = share > 0.6;
    const RobustFit& larger = fast_minority ? slow : fast;
    if (fast.center - slow.center <= cut.tolerance(larger)) return one_population(fit_band(sorted, weight));
    // Assorted faults are no population, however many they are.
    const bool coherent = slow.spread <= 2.5 * fast.spread + cut.min_deviation() / 2;
    // A flat or skewed distribution falls into two narrow halves as well, but their edges touch.
    const double gap =
        sorted_quantile(sorted.subspan(below), 0.1) - sorted_quantile(sorted.first(below), 0.9);
    if (coherent && share > 0.25 && share < 0.75 && gap < 2 * std::max(slow.spread, fast.spread))
        return one_population(fit_band(sorted, weight));
    if (!fast_minority && share >= (coherent ? 0.4 : 0.5)) return {fast, slow};
    return one_population(larger);
}

}  // namespace fleetvet::validator
