#pragma once

// What `risk` prints, for people and as JSON.

#include <string>

#include "report/json.hpp"
#include "selector/risk/backtest.hpp"
#include "selector/risk/risk_reasons.hpp"

namespace fleetvet::report {

[[nodiscard]] std::string format_risk_fit(const RiskFit& fit, std::int64_t version);
[[nodiscard]] JsonText risk_fit_json(const RiskFit& fit, std::int64_t version);

/// Lists the riskiest nodes in service, or every node.
[[nodiscard]] std::string format_fleet_risk(const selector::FleetRisk& risk, bool everything);
[[nodiscard]] JsonText to_json(const selector::FleetRisk& risk);

[[nodiscard]] std::string format_backtest(const selector::Backtest& backtest);
[[nodiscard]] JsonText to_json(const selector::Backtest& backtest);

}  // namespace fleetvet::report
