#pragma once

// Where every result stands against the healthy band, flagged or not. The heat map is made of this.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/html/html.hpp"

namespace fleetvet::report {

/// What one column of the index is held against.
struct Reference {
    const Criterion* criterion = nullptr;  ///< Null if it has none.
    double center = 0;          ///< The criterion's level; or the cohort's, if most of that has since fallen.
    double tolerance = 0;       ///< In levels.
    std::vector<double> fleet;  ///< Quantiles of its devices' medians.
};

/// Where the medians of healthy devices in one place lie, in the metric's unit.
struct HealthyBand {
    double low = 0;
    double center = 0;
    double high = 0;
};

/// A node's result in one benchmark that has used up the most of its tolerance.
struct Weakest {
    std::uint32_t column = validator::FleetIndex::none;  ///< None if the benchmark has no result on the node.
    std::uint32_t place = 0;
    double value = 0;
    std::optional<double> share;  ///< Of the tolerance; above 1 it is outside the band. Needs a criterion.
    std::optional<double> deviation;        ///< From the band's center; negative is worse. Not for counters.
    std::optional<double> worst_deviation;  ///< Of any of the node's results in the benchmark.
};

/// The content must outlive it.
class HeatMap {
public:
    explicit HeatMap(const ReportContent& content);

    /// Those that have results or findings, in natural order. Of more than `max_benchmarks`, the ones with
    /// findings are kept first.
    [[nodiscard]] const std::vector<std::string>& benchmarks() const { return benchmarks_; }
    [[nodiscard]] std::size_t benchmarks_left_out() const { return left_out_; }
    static constexpr std::size_t max_benchmarks = 200;

    /// `FleetIndex::none` for a node that has no results.
    [[nodiscard]] std::uint32_t find_node(const std::string& name) const;

    [[nodiscard]] const Reference& yardstick(std::uint32_t column) const { return yardsticks_[column]; }
    [[nodiscard]] std::optional<HealthyBand> band(std::uint32_t column, std::uint32_t place) const;

    /// One for each of `benchmarks`; empty for the node `none`.
    [[nodiscard]] std::span<const Weakest> weakest(std::uint32_t node) const;

    /// A character for each of `benchmarks`: `d`, `s` or `i` for the worst finding in it; `p` if it
    /// depends on a shared part that is at fault; `w` if a waiver covers it; or else a digit for
    /// the tenths of the tolerance that are used up, `u` if that is not known, and `.` if nothing was
    /// measured.
    [[nodiscard]] std::string heat(const NodeVerdict& verdict) const;

private:
    void list_benchmarks(const Judgement& judgement, const ResultFilter& filter);
    void measure(std::uint32_t column, std::size_t benchmark, const Criteria& criteria);

    const validator::FleetIndex& fleet_;
    std::vector<std::string> benchmarks_;
    std::size_t left_out_ = 0;
    std::multimap<std::string, std::string> behind_faults_;  // nodes, each with a benchmark
    std::vector<Reference> yardsticks_;
    std::vector<Weakest> weakest_;  // node by node
};

}  // namespace fleetvet::report
