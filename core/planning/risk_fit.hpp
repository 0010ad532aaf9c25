#pragma once

// A fitted incident model, as it is stored and as it travels. selector/risk/risk_model.hpp makes and uses it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"

namespace fleetvet::inline core {

enum class RiskModelKind { constant, count, since_repair, cox, cox_time, recent_count, blend };

/// Those that can be fitted alone, which is all but their blend.
inline constexpr RiskModelKind risk_model_kinds[]{RiskModelKind::constant,     RiskModelKind::count,
                                                  RiskModelKind::since_repair, RiskModelKind::cox,
                                                  RiskModelKind::cox_time,     RiskModelKind::recent_count};

[[nodiscard]] std::string_view to_string(RiskModelKind kind);

/// One of `risk_model_kinds`. Throws `Error` with the valid names.
[[nodiscard]] RiskModelKind parse_risk_model_kind(std::string_view name);

/// What is assumed of a fleet with no history: one incident a node in 200 days.
inline constexpr double prior_incidents_per_day = 0.005;

/// How one model did in the rolling backtest.
struct ModelTrial {
    RiskModelKind kind = RiskModelKind::constant;
    double gain = 0;            ///< In log-likelihood, over the constant rate.
    std::optional<double> auc;  ///< Fits of earlier releases have none.

    bool operator==(const ModelTrial&) const = default;
};

/// As constructed, it is the prior.
struct RiskFit {
    RiskModelKind kind = RiskModelKind::count;
    Time until = unknown_time;  ///< Nothing later went into it. Never use it for an earlier time.
    std::uint64_t seed = 1;
    bool from_prior = true;  ///< There was too little history for a backtest.
    std::size_t nodes = 0;
    std::size_t incidents = 0;  ///< Those that overlap count once.
    double node_days = 0;       ///< In service and watched.
    std::vector<ModelTrial> trials;

    double rate = prior_incidents_per_day;  ///< The fleet's, a node.
    double shape = 1;                       ///< Of the gamma distribution of the nodes' own rates.
    std::vector<double> hazards;            ///< A day, for each band of time since repair.
    std::vector<std::string> categories;    ///< Those that are covariates.
    bool uses_signs = false;                ///< Whether margins and error counters are.
    std::vector<double>
        weights;  ///< Cox's coefficients, Cox-Time's network, or those of recent-count's terms.

    std::vector<RiskFit> members;  ///< Of a blend, the weightiest first. None is a blend.
    double share = 1;              ///< Of a member: the weight of its hazard in the blend's.

    bool operator==(const RiskFit&) const = default;
};

/// One JSON object on one line, from which `parse_risk_fit` gives back an equal fit.
[[nodiscard]] std::string to_json(const RiskFit& fit);

/// Throws `Error`.
[[nodiscard]] RiskFit parse_risk_fit(std::string_view json);

}  // namespace fleetvet::inline core
