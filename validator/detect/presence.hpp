#pragma once

// Which nodes have measured which benchmarks, and when.

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Only fresh results count.
class BenchmarkPresence {
public:
    /// One node's latest results of a benchmark.
    struct Run {
        std::uint32_t node = 0;
        Time time = unknown_time;  ///< Of the newest.
        std::uint64_t gpus = 0;    ///< A bit for each of gpu0 to gpu63 that has one.
    };

    explicit BenchmarkPresence(const FleetIndex& fleet);

    /// In order of node.
    [[nodiscard]] std::span<const Run> runs(std::uint32_t cohort, const std::string& benchmark) const;
    [[nodiscard]] const Run* run_of(std::uint32_t node, const std::string& benchmark) const;

    [[nodiscard]] bool most_have(std::uint32_t cohort, const std::string& benchmark) const;
    [[nodiscard]] bool most_have(std::uint32_t cohort, const std::string& benchmark,
                                 const std::string& metric) const;
    [[nodiscard]] bool peers_have(std::uint32_t cohort, const std::string& benchmark,
                                  const std::string& node) const;
    [[nodiscard]] bool has_metric(std::uint32_t cohort, const std::string& benchmark,
                                  const std::string& metric) const;

    /// What the node's latest suite calls for, and what its cohort does. Once a suite is in force, the cohort
    /// calls only for benchmarks that are in no suite and are still being measured, such as health watches.
    [[nodiscard]] std::set<std::string> expected_of(std::uint32_t node) const;

    /// Whether a stale result of the benchmark still bears on the node.
    [[nodiscard]] bool is_still_run(std::uint32_t node, const std::string& benchmark) const;

    /// Whether the node has any result that can be judged, other than of `node-health`.
    [[nodiscard]] bool is_measured(std::uint32_t node) const { return oldest_[node] != Time::max(); }

    /// The time of the oldest of those, or else of its newest stale one.
    [[nodiscard]] Time measured(std::uint32_t node) const;

private:
    struct Benchmark {
        std::vector<Run> runs;
        std::map<std::string, std::size_t> metrics;  ///< With how many nodes have each.
        Time newest = unknown_time;
    };

    [[nodiscard]] const Benchmark* find(std::uint32_t cohort, const std::string& benchmark) const;

    const FleetIndex& fleet_;
    std::vector<std::map<std::string, Benchmark>> by_cohort_;
    std::vector<Time> oldest_;
};

}  // namespace fleetvet::validator
