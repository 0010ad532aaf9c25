#include "selector/survival/additive_hazard.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fleetvet::selector {

std::vector<double> fit_additive_hazard(std::span<const double> at_events, std::span<const double> exposures,
                                        std::span<const double> prior_weights, double prior_events) {
    constexpr int max_rounds = 300;
    constexpr double settled_change = 1e-3;
    const std::size_t terms = exposures.size();
    std::vector<double> weights(prior_weights.begin(), prior_weights.end());
    for (int round = 0; round < max_rounds; ++round) {
        std::vector<double> events(terms, prior_events);
        for (std::size_t first = 0; first < at_events.size(); first += terms) {
            const std::span<const double> event = at_events.subspan(first, terms);
            const double hazard = std::inner_product(event.begin(), event.end(), weights.begin(), 0.0);
            for (std::size_t i = 0; i < terms; ++i) events[i] += weights[i] * event[i] / hazard;
        }
        double change = 0;
        for (std::size_t i = 0; i < terms; ++i) {
            const double weight = events[i] / (exposures[i] + prior_events / prior_weights[i]);
            change = std::max(change, std::abs(weight / weights[i] - 1));
            weights[i] = weight;
        }
        if (change < settled_change) break;
    }
    return weights;
}

}  // namespace fleetvet::selector
