#pragma once

#include "core/planning/incident.hpp"
#include "core/planning/risk_fit.hpp"

namespace fleetvet::selector {

/// With fewer incidents than this there is no backtest, and the prior is used.
inline constexpr std::size_t min_incidents_to_choose = 20;

/// Weighs the models by a rolling backtest on the log as it was known at `until`, and gives their blend,
/// fitted to all of that.
/// It takes a few tenths of a second for 500 incidents, so a simulation should refit seldom.
[[nodiscard]] RiskFit fit_risk(const IncidentLog& log, Time until, std::uint64_t seed = 1);

}  // namespace fleetvet::selector
