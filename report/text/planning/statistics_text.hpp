#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/planning/plan.hpp"
#include "report/json.hpp"
#include "validator/analysis/metric_statistics.hpp"

namespace fleetvet::report {

/// How many results of one benchmark a period has, all passes counted.
struct OutcomeCounts {
    std::string benchmark;
    std::map<Outcome, std::size_t> results;
};

struct FleetStatistics {
    std::vector<validator::MetricStatistics> metrics;
    std::vector<OutcomeCounts> benchmarks;
};

[[nodiscard]] std::string format_statistics(const FleetStatistics& statistics);
[[nodiscard]] JsonText to_json(const FleetStatistics& statistics);

/// What the benchmarks have found, and at what cost.
struct BenchmarkWorth {
    struct Row {
        BenchmarkYield nights;
        std::size_t defective_now = 0;  ///< Nodes, by the latest results, however those came.
        std::size_t sole_now = 0;       ///< Of those, the ones that no other benchmark finds defective.
    };

    std::vector<Row> rows;
    std::vector<FoundDefect> defects;
    bool of_all_nodes = true;  ///< Time is kept for the fleet as a whole, so it has no share for some nodes.
};

/// Without `everything`, only the last defects are listed.
[[nodiscard]] std::string format_worth(const BenchmarkWorth& worth, bool everything);
[[nodiscard]] JsonText to_json(const BenchmarkWorth& worth);

}  // namespace fleetvet::report
