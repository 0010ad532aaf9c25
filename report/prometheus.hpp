#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/planning/night.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::report {

struct FleetStatus {
    Judgement judgement;
    std::map<std::string, Hold> holds;
    std::optional<Night> night;  ///< The last that finished, and was no retest.
    std::size_t blocked_holds = 0;
    std::size_t undelivered_messages = 0;

    struct Node {
        std::optional<Duration> age;               ///< Of its newest result.
        std::optional<double> risk;                ///< Of an incident within a day.
        std::map<std::string, double> deviations;  ///< The worst in each benchmark.
    };
    std::map<std::string, Node> nodes;  ///< Only those of the judgement are shown.
};

/// Gauges in the text format that node_exporter's textfile collector reads.
[[nodiscard]] std::string format_prometheus(const FleetStatus& status);

}  // namespace fleetvet::report
