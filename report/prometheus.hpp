#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planning/news.hpp"
#include "core/planning/night.hpp"
#include "core/planning/repair.hpp"
#include "core/verdicts/roster.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::report {

struct FleetStatus {
    Judgement judgement;
    std::map<std::string, Hold> holds;
    std::optional<Night> night;     ///< The last that finished, and was no retest.
    std::set<std::string> blocked;  ///< The nodes whose holds the circuit breaker has stopped.
    std::vector<Waiver> waivers;
    std::vector<StandingFault> faults;
    std::size_t undelivered_messages = 0;

    struct Node {
        std::optional<Duration> age;               ///< Of its newest result.
        std::optional<double> risk;                ///< Of an incident within a day.
        std::map<std::string, double> deviations;  ///< The worst in each benchmark.
        std::optional<Repair> repair;              ///< The last step under its hold.
        std::string offender;  ///< Its standing as a repeat offender, if that raises its risk.
    };
    std::map<std::string, Node> nodes;  ///< Only those of the judgement are shown.
};

/// Gauges in the text format that node_exporter's textfile collector reads.
[[nodiscard]] std::string format_prometheus(const FleetStatus& status);

}  // namespace fleetvet::report
