#pragma once

#include <optional>
#include <string>
#include <vector>

#include "selector/risk/risk_model.hpp"

namespace fleetvet::selector {

struct RiskReason {
    std::string text;

    /// By how much it multiplies the hazard. A node's factors together lead from the hazard of a node
    /// with a clean record to its own.
    double factor = 1;
};

struct NodeRisk {
    std::string node;
    double probability = 0;
    std::vector<RiskReason> reasons;  ///< The weightiest first. Never none.
    NodeFeatures past;                ///< With it the model can be asked about other horizons.
};

/// The clean record that the reasons lead from is `clean_days` long; by default, as long as the node's own.
[[nodiscard]] NodeRisk explain_risk(const RiskModel& model, std::string node, NodeFeatures past, Time at,
                                    Duration horizon, std::optional<double> clean_days = std::nullopt);

/// The reasons in one line, each with its factor where that is not about 1.
[[nodiscard]] std::string describe(const std::vector<RiskReason>& reasons);

/// One sentence on what the fit is and what it rests on. For the prior, it states the prior.
[[nodiscard]] std::string describe(const RiskFit& fit);

struct FleetRisk {
    RiskFit fit;
    std::int64_t version = 0;  ///< Of the stored fit; 0 for one that was made for this once.
    Time at = unknown_time;
    Duration horizon{};
    double clean_probability = 0;  ///< Of a node with a clean record as long as any, from which reasons lead.
    std::vector<NodeRisk> nodes;   ///< The riskiest first.
    std::vector<std::string> warnings;
};

/// By how much a finding of telemetry multiplies a node's hazard. It is assumed: too few have been seen to
/// fit it.
inline constexpr double telemetry_hazard_ratio = 3;

/// By node, evidence from outside the log: its telemetry, or its failed jobs.
using Doubts = std::multimap<std::string, RiskReason>;

/// Every node of the log. Throws `Error` if `fit` has seen anything after `at`.
[[nodiscard]] FleetRisk fleet_risk(const IncidentLog& log, const RiskFit& fit, Time at, Duration horizon,
                                   const Doubts& doubts = {});

/// What an operator should know of the log's gaps before trusting a risk.
[[nodiscard]] std::vector<std::string> log_warnings(const EventHistory& fleet);

}  // namespace fleetvet::selector
