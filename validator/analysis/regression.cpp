#include "validator/analysis/regression.hpp"

#include <algorithm>
#include <cmath>

#include "core/stats/distributions.hpp"

namespace fleetvet::validator {
namespace {

/// Of a false alarm, over all metrics or all benchmarks: the worse half of a two-sided 5%.
constexpr double chance = 0.025;

/// Fisher's exact test: the chance that so many of the failures, or more, fall on `second`.
double chance_of_excess(FailureCount first, FailureCount second) {
    const std::size_t failing = first.failing + second.failing;
    const auto log_ways = [](std::size_t all, std::size_t some) {
        return log_choose(static_cast<double>(all), static_cast<double>(some));
    };
    const double ways = log_ways(first.nodes + second.nodes, failing);
    double tail = 0;
    for (std::size_t count = second.failing; count <= std::min(failing, second.nodes); ++count)
        tail += std::exp(log_ways(second.nodes, count) + log_ways(first.nodes, failing - count) - ways);
    return tail;
}

double share_of(FailureCount count) {
    return count.nodes == 0 ? 0 : static_cast<double>(count.failing) / static_cast<double>(count.nodes);
}

void check_failures(const std::vector<FailureContrast>& failures, RegressionCheck& check) {
    for (const FailureContrast& one : failures) {
        // A node that fails on both sides says nothing of either.
        const FailureCount first{one.failing[0] - one.failing_on_both, one.nodes[0] - one.failing_on_both};
        const FailureCount second{one.failing[1] - one.failing_on_both, one.nodes[1] - one.failing_on_both};
        if (share_of(second) <= share_of(first)) continue;
        const bool controls_fail_too =
            one.controls.nodes >= min_controls && 2 * share_of(one.controls) >= share_of(second);
        const bool clear = chance_of_excess(first, second) * static_cast<double>(failures.size()) <= chance;
        (clear && !controls_fail_too ? check.failing : check.new_failures).push_back(&one);
    }
}

void check_metrics(const std::vector<MetricComparison>& metrics, RegressionCheck& check) {
    const auto tests = static_cast<double>(std::ranges::count_if(
        metrics, [](const MetricComparison& one) { return one.deviation() && one.change.uncertainty; }));
    for (const MetricComparison& one : metrics) {
        const std::optional<double> deviation = one.deviation();
        if (!deviation) continue;
        if (one.nodes_missing > 0) check.missing.push_back(&one.name);
        if (!one.change.uncertainty) {
            check.too_few_nodes.push_back(&one);
            continue;
        }
        const double worst = one.losses(chance)[1];
        check.worst_loss = std::max(check.worst_loss.value_or(0), worst);
        if (check.limit ? one.losses(chance / tests)[0] > *check.limit : one.clear && *deviation < 0) {
            check.worse.push_back(&one);
        } else if (check.limit && worst > *check.limit) {
            // No allowance for the number of metrics here: a wrong pass needs just the one interval to miss.
            check.too_wide.push_back(&one);
        }
    }
}

}  // namespace

RegressionCheck::Answer RegressionCheck::answer() const {
    if (!worse.empty() || !failing.empty()) return Answer::regression;
    return worst_loss && too_wide.empty() && too_few_nodes.empty() && missing.empty() && new_failures.empty()
               ? Answer::no_regression
               : Answer::cannot_tell;
}

RegressionCheck check_regressions(const Comparison& comparison, std::optional<double> limit) {
    RegressionCheck check{.limit = limit};
    check_metrics(comparison.metrics, check);
    check_failures(comparison.failures, check);
    for (const MetricName& name : comparison.alone[0]) {
        if (name.better != Better::unknown &&
            (name.cohort.empty() || comparison.second_cohorts.contains(name.cohort)))
            check.missing.push_back(&name);
    }
    return check;
}

}  // namespace fleetvet::validator
