#pragma once

// What is expected of a node, and what it lacks of that.

#include <span>
#include <string>
#include <vector>

#include "validator/detect/presence.hpp"
#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// A node that has fewer results in a column than most of its cohort, or than in its run before.
struct MissingResults {
    std::uint32_t node = 0;
    std::uint32_t column = 0;
    std::size_t has = 0;
    std::size_t usual = 0;
    std::vector<std::string> places;  ///< That it lacks, where their names are known.
    bool by_own_past = false;
};

/// `samples` are the column's, and may be none.
[[nodiscard]] std::vector<MissingResults> find_shortfalls(const FleetIndex& fleet,
                                                          const BenchmarkPresence& benchmark_presence,
                                                          std::uint32_t column,
                                                          std::span<const Sample> samples);

/// The findings that make a node inconclusive, one for each benchmark and reason. `outcomes` are the
/// node's findings from `judge_outcomes`; a benchmark that they explain is not called missing too.
[[nodiscard]] std::vector<Finding> coverage_findings(const FleetIndex& fleet,
                                                     const BenchmarkPresence& benchmark_presence,
                                                     std::uint32_t node,
                                                     std::span<const MissingResults> shortfalls,
                                                     std::span<const NoReference> uncompared,
                                                     std::span<const Finding> outcomes);

/// For each cohort, the metrics that it has stopped reporting, unless a change of the suite explains that.
[[nodiscard]] std::vector<FleetFinding> lapsed_metrics(const FleetIndex& fleet);

}  // namespace fleetvet::validator
