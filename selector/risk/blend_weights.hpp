#pragma once

// How much each model counts in the blend. The measure is the AUC and not the likelihood, which rewards a few
// sharp forecasts and cares little for the order of all the other nodes.

#include <array>
#include <span>
#include <vector>

#include "core/planning/risk_fit.hpp"

namespace fleetvet::selector {

/// A number for each of `risk_model_kinds`.
using ByModel = std::array<double, std::size(risk_model_kinds)>;

/// What the models forecast in a stretch of the log that none of them was fitted to.
struct BacktestFold {
    struct Failure {
        ByModel hazards{};
        std::size_t time = 0;  ///< Equal for those of one horizon.
    };

    std::vector<Failure> failures;
    std::vector<ByModel> survivals;  ///< A sample will do.
};

/// `recent-count` has all the weight until the folds show that a mix with other models ranks better, beyond
/// chance and by enough to outlast a change in the fleet. The weights add up to 1.
[[nodiscard]] ByModel blend_weights(std::span<const BacktestFold> folds);

/// Of the hazards' weighted sum, within each fold. With nothing to compare it is 0.5.
[[nodiscard]] double backtest_auc(std::span<const BacktestFold> folds, const ByModel& weights);

}  // namespace fleetvet::selector
