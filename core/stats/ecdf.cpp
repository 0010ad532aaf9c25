#include "core/stats/ecdf.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/stats/short_median.hpp"

namespace fleetvet::inline core {
namespace {

/// The share of steps at each end that is taken for hiccups and moved in to the next step.
constexpr double hiccup_share = 0.03;

/// Below this the CDFs' ratio is chance, so the difference counts in proportion instead.
constexpr double min_denominator = 0.1;

/// Walks a sample from its worst step to its best, with higher values better.
class WorstFirst {
public:
    WorstFirst(const Ecdf& sample, Better better)
        : values_(sample.values()), mirrored_(better == Better::lower), cut_(hiccups_in(values_.size())) {}

    [[nodiscard]] bool done() const { return passed_ == values_.size(); }
    [[nodiscard]] double next() const { return done() ? HUGE_VAL : at(passed_); }
    [[nodiscard]] double share() const {
        return static_cast<double>(passed_) / static_cast<double>(values_.size());
    }
    [[nodiscard]] double magnitude() const {
        return std::max(std::abs(at(0)), std::abs(at(values_.size() - 1)));
    }

    void pass(double x) {
        while (!done() && at(passed_) <= x) ++passed_;
    }

private:
    /// From 15 steps on, one step alone is always a hiccup.
    static std::size_t hiccups_in(std::size_t count) {
        return std::max<std::size_t>(count >= 15 ? 1 : 0,
                                     static_cast<std::size_t>(static_cast<double>(count) * hiccup_share));
    }

    [[nodiscard]] double at(std::size_t rank) const {
        rank = std::clamp(rank, cut_, values_.size() - 1 - cut_);
        return mirrored_ ? -values_[values_.size() - 1 - rank] : values_[rank];
    }

    std::span<const double> values_;
    bool mirrored_;
    std::size_t cut_;
    std::size_t passed_ = 0;
};

double relative_area(const Ecdf& a, const Ecdf& b, Better better, bool both_sides) {
    WorstFirst first(a, better);
    WorstFirst second(b, better);
    const double scale = std::max(first.magnitude(), second.magnitude());
    if (scale == 0) return 0;
    double area = 0;
    for (double x = std::min(first.next(), second.next());;) {
        first.pass(x);
        second.pass(x);
        if (first.done() && second.done()) return std::min(area, 1.0);
        const double next = std::min(first.next(), second.next());
        const double excess = first.share() - second.share();
        area += (next / scale - x / scale) * (both_sides ? std::abs(excess) : std::max(excess, 0.0)) /
                std::max({first.share(), second.share(), min_denominator});
        x = next;
    }
}

}  // namespace

Ecdf::Ecdf(std::span<const double> values) : sorted_(values.begin(), values.end()) {
    std::ranges::sort(sorted_);
}

double Ecdf::operator()(double x) const {
    return static_cast<double>(std::ranges::upper_bound(sorted_, x) - sorted_.begin()) /
           static_cast<double>(sorted_.size());
}

double Ecdf::quantile(double share) const {
    return sorted_quantile(sorted_, share);
}

double sorted_quantile(std::span<const double> sorted, double share) {
    const double position = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    if (below + 1 >= sorted.size()) return sorted.back();
    return std::lerp(sorted[below], sorted[below + 1], position - static_cast<double>(below));
}

void place_rank(std::span<double> values, std::size_t rank) {
    constexpr std::size_t max_short = 128;
    // The library's own mispredicts a branch for every other value, which is most of its time on a short run.
    while (values.size() > 2 && values.size() <= max_short) {
        const double a = values.front();
        const double b = values[values.size() / 2];
        const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), values.back()));
        std::size_t below = 0;
        for (double& value : values) {
            const double moved = std::exchange(value, values[below]);
            values[below] = moved;
            below += moved < pivot ? 1 : 0;
        }
        if (below == 0) break;
        values = rank < below ? values.first(below) : values.subspan(below);
        rank -= rank < below ? 0 : below;
    }
    std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
}

double median_of(std::span<const double> values) {
    if (values.size() <= max_short_median) return short_median(values);
    thread_local std::vector<double> scratch;
    scratch.assign(values.begin(), values.end());
    const auto middle = scratch.begin() + std::ssize(scratch) / 2;
    place_rank(scratch, scratch.size() / 2);
    return scratch.size() % 2 == 1 ? *middle
                                   : std::midpoint(*std::max_element(scratch.begin(), middle), *middle);
}

double distance(const Ecdf& a, const Ecdf& b, Better better) {
    return relative_area(a, b, better, true);
}

double similarity(const Ecdf& observed, const Ecdf& criterion, Better better) {
    return 1 - relative_area(observed, criterion, better, false);
}

}  // namespace fleetvet::inline core
