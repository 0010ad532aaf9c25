#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "core/results/snapshot.hpp"
#include "core/verdicts/validator_options.hpp"

namespace fleetvet::validator {

/// The results that can be held against each other.
struct MetricName {
    std::string cohort;
    std::string benchmark;
    std::string metric;
    std::string unit;
    Better better = Better::unknown;

    auto operator<=>(const MetricName&) const = default;
};

/// The watch of a node's parts other than its GPUs and ports. It can find fault, but vouches for no speed.
[[nodiscard]] inline bool is_node_health(std::string_view benchmark) {
    return benchmark == "node-health";
}

/// One of the agent's own watches of a node's parts, which read states and counters and measure no speed.
[[nodiscard]] inline bool is_health_watch(std::string_view benchmark) {
    return benchmark == "gpu-health" || benchmark == "rdma-health" || is_node_health(benchmark);
}

/// The series' own, or else the one that the site gives it.
[[nodiscard]] Better direction_of(const Series& series, const JudgementSettings& settings);

}  // namespace fleetvet::validator
