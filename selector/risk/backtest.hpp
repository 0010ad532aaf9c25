#pragma once

// How well each model would have done.

#include <optional>
#include <string_view>
#include <vector>

#include "core/planning/incident.hpp"
#include "core/planning/risk_fit.hpp"

namespace fleetvet::selector {

/// What was said of one node in service at one time, and what came of it.
struct Forecast {
    double probability = 0;  ///< Of an incident within the horizon.
    bool failed = false;     ///< Within the horizon.
    Time at = unknown_time;
    Time next_incident = Time::max();  ///< However much later; the most if none came by the end of the test.
};

/// Forecasts whose probabilities are alike.
struct CalibrationBin {
    std::size_t forecasts = 0;
    double predicted = 0;  ///< Incidents.
    std::size_t observed = 0;
};

/// Equal probabilities share their credit evenly. A measure that is missing had nothing to be computed from.
struct ForecastScore {
    std::optional<double> auc;

    /// Of two nodes at one time, how often the riskier is the first to have an incident (Harrell's C).
    std::optional<double> concordance;

    std::optional<double> riskiest_tenth;  ///< The share of the incidents in that tenth of the forecasts.
    double brier = 0;
    double log_loss = 0;
    CalibrationBin total;
    std::vector<CalibrationBin> calibration;  ///< The safest half, then up to 80%, 90%, 99% and the rest.
};

[[nodiscard]] ForecastScore score_forecasts(std::vector<Forecast> forecasts);

struct Backtest {
    struct Entry {
        RiskModelKind kind = RiskModelKind::constant;
        ForecastScore score;
    };

    /// A way to rank nodes that needs no fit. It gives no probability, so only the measures of rank count.
    struct Rule {
        std::string_view name;
        ForecastScore score;
    };

    Time end = unknown_time;
    Duration horizon{};
    RiskFit chosen;             ///< What `fit_risk` gives at the split.
    std::vector<Entry> models;  ///< Every kind, then any blend. That of `chosen` is that very fit.
    std::vector<Rule> rules;
};

/// Fits each model up to `split`, and asks it of every node in service once a horizon until `end`. Throws
/// `Error` if that leaves no question, or over 50 million.
[[nodiscard]] Backtest backtest(const IncidentLog& log, Time split, Time end, Duration horizon,
                                std::uint64_t seed = 1);

}  // namespace fleetvet::selector
