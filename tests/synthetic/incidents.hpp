#pragma once

// Synthetic incident logs, from processes whose hazards are known.

#include <cstdint>

#include "core/incident.hpp"

namespace fleetvet::testing {

inline constexpr Time log_start = std::chrono::sys_days{std::chrono::year{2025} / 1 / 1};

/// That many days into the log.
[[nodiscard]] Time on_day(double day);

/// As constructed, it is memoryless and all nodes are alike.
struct IncidentProcess {
    std::size_t nodes = 400;
    double days = 360;
    double rate = 0.004;      ///< A node and day, on average, before relapses.
    double frailty = 0;       ///< The standard deviation of the logarithm of a node's own rate.
    double lemons = 0;        ///< The share of the nodes whose rate is ten times the others'.
    double weibull = 1;       ///< The shape of the time to an incident. Above 1, nodes wear out.
    double relapse = 0;       ///< The chance that a repair does not hold,
    double relapse_days = 3;  ///< and for how long, on average, it then does.
    double repair_days = 1.5;
};

/// The nodes are n0, n1 and so on. The last incidents may end after the log does.
[[nodiscard]] IncidentLog synthetic_incidents(const IncidentProcess& process, std::uint64_t seed);

}  // namespace fleetvet::testing
