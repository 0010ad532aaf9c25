#pragma once

// Two sets of results, metric by metric. The unit is the node: steps, runs and a node's devices move
// together, and counting them would make every interval far too narrow.

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/stats/t_test.hpp"
#include "validator/analysis/rollout.hpp"
#include "validator/index/series_index.hpp"

namespace fleetvet::validator {

/// One metric that both sides have.
struct MetricComparison {
    MetricName name;
    std::array<double, 2> means{};       ///< Over the nodes. Geometric where all values are positive.
    std::array<std::size_t, 2> nodes{};  ///< How many it rests on.
    bool paired = false;                 ///< It rests on the same devices on both sides.
    std::size_t nodes_down = 0;          ///< Of the pairs, those that fell by `min_deviation` or more.
    std::size_t nodes_up = 0;

    /// Those that run its benchmark on the second side, and give it on fewer devices there, or have lost one
    /// by their latest run.
    std::size_t nodes_missing = 0;

    /// The estimate and its interval as shares of the first side's mean: -0.05 is 5% lower. Where a value is
    /// zero or negative, they are shares of the larger side's mean magnitude.
    Difference change;

    /// The nodes whose version stayed the same meanwhile. Where there are any, `change`, `nodes_down` and
    /// `nodes_up` are net of their change, and `means` are as measured.
    std::size_t controls = 0;
    std::optional<double> controls_change;

    Scale scale;           ///< On which it was tested,
    Difference of_levels;  ///< and `change` on that scale.

    /// Beyond chance at 5% over all the metrics together, by Holm's method.
    bool clear = false;

    /// The change with a negative sign for worse, if the metric has a direction.
    [[nodiscard]] std::optional<double> deviation() const;

    /// The least and the most that the second side loses, as shares, each wrong with the chance `tail`. A
    /// gain is negative. It must have a direction.
    [[nodiscard]] std::array<double, 2> losses(double tail) const;
};

/// How many nodes had a failure of a benchmark, of those that ran it.
struct FailureContrast {
    std::string benchmark;
    std::array<std::size_t, 2> failing{};
    std::array<std::size_t, 2> nodes{};
    std::size_t failing_on_both = 0;
    FailureCount controls;  ///< See `Rollout::failures_of_controls`.
};

struct Comparison {
    std::array<std::size_t, 2> nodes{};
    std::vector<MetricComparison> metrics;         ///< Largest change first.
    std::array<std::vector<MetricName>, 2> alone;  ///< The metrics that only one side has.
    std::vector<FailureContrast> failures;         ///< Only the benchmarks that have any.
    std::set<std::string> second_cohorts;          ///< Those that have a result on the second side.
    bool of_versions = false;                      ///< Controls were looked for.
};

/// Takes the fleet a node at a time, and keeps only a few numbers for each of its metrics.
class ComparisonBuilder {
public:
    using Sides = std::array<std::vector<Snapshot>, 2>;

    ComparisonBuilder(const JudgementSettings& settings, MetricLines::Cohorts cohorts)
        : min_deviation_(settings.min_deviation), lines_(settings, cohorts) {}

    /// Once for each node. Either side may be empty. A device counts with the median of its results, and the
    /// node with the mean of its devices.
    void add_node(const Sides& sides);

    /// For sides that are versions, once for each node that may have changed or be a control. `snapshots` are
    /// those that `rollout` needs, oldest first, and `label` gives the `treatment` and `side` of each.
    void add_nights(const std::vector<Snapshot>& snapshots, const Rollout& rollout,
                    const std::function<Observation(const Snapshot&)>& label);

    /// `rollout` is that of `add_nights`, if it was called.
    [[nodiscard]] Comparison finish(const Rollout* rollout = nullptr) const;

private:
    using Values = std::array<std::vector<double>, 2>;

    /// A value for each node.
    struct Column {
        Values all;
        Values pairs;  ///< Over the devices that are on both sides.
        std::vector<UnitHistory> nights;
        std::size_t nodes_missing = 0;
    };

    using Failures = std::array<std::map<std::string_view, bool>, 2>;  ///< By side and benchmark.

    void count_failures(const Failures& fails);
    [[nodiscard]] MetricComparison contrast(std::size_t metric) const;

    double min_deviation_;
    MetricLines lines_;
    std::vector<Values> results_;  ///< By line, of the node in hand.
    std::vector<Column> columns_;
    std::array<std::size_t, 2> nodes_{};
    std::map<std::string, FailureContrast> failures_;
    std::set<std::string> second_cohorts_;
};

}  // namespace fleetvet::validator
