#include "validator/network/probe_tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "core/stats/medians.hpp"

namespace fleetvet::validator {

void add_gaps(const std::vector<double>& values, std::vector<double>& gaps) {
    const std::size_t stride = values.size() / 100 + 1;
    for (std::size_t i = 0; i < values.size(); i += stride) {
        for (std::size_t j = i + stride; j < values.size(); j += stride)
            gaps.push_back(std::abs(values[i] - values[j]));
    }
}

double spread_in(std::vector<double> gaps) {
    if (gaps.empty()) return 0;
    const auto quartile = gaps.begin() + (std::ssize(gaps) - 1) / 4;
    std::nth_element(gaps.begin(), quartile, gaps.end());
    return 2.2219 * *quartile;
}

double spread_of(const std::vector<double>& values) {
    std::vector<double> gaps;
    add_gaps(values, gaps);
    return spread_in(std::move(gaps));
}

double ProbeTolerance::for_spread(double spread, std::size_t count) const {
    // A spread that is taken from the better half of few probes often comes out too small.
    constexpr double min_spread_of_few = 0.01;
    const auto probes = static_cast<double>(count);
    const double least = min_spread_of_few * std::sqrt(std::min(1.0, many_probes / probes));
    const RobustFit band{0, std::max(spread, least), probes};
    // A few metres of cable change a latency by more than a slow card changes a bandwidth.
    return std::max(is_latency ? std::log(1.5) : 0,
                    std::min(threshold.tolerance(band), threshold.gross_loss(scale, band)));
}

double ProbeTolerance::of_losses(const std::vector<double>& losses) const {
    std::vector<double> gains;
    for (const double loss : losses) {
        if (loss <= 0) gains.push_back(-loss);
    }
    double spread = spread_of(losses);
    if (!gains.empty()) spread = std::min(spread, upper_median(gains) / 0.6745);
    for (int pass = 0; pass < 2; ++pass) {
        const double limit = for_spread(spread, losses.size());
        std::vector<double> usual = losses;
        std::erase_if(usual, [&](double loss) { return loss > limit; });
        spread = spread_of(usual);
    }
    return for_spread(spread, losses.size());
}

}  // namespace fleetvet::validator
