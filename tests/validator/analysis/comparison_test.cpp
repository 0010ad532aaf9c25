#include "validator/analysis/comparison.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/base/random.hpp"
#include "validator/analysis/regression.hpp"

namespace fleetvet {
namespace {

const JudgementSettings settings;

Record result(const std::string& metric, const std::string& device, double value,
              Better better = Better::higher) {
    return {.node = "n",
            .benchmark = "b",
            .metric = metric,
            .device = device,
            .better = better,
            .values = {value}};
}

/// `measure` gives the records of a node on a side.
validator::Comparison compare(std::size_t nodes,
                              const std::function<std::vector<Record>(std::size_t node, int side)>& measure) {
    validator::ComparisonBuilder builder(settings, validator::MetricLines::Cohorts::apart);
    for (std::size_t node = 0; node < nodes; ++node)
        builder.add_node({to_snapshots(measure(node, 0)), to_snapshots(measure(node, 1))});
    return builder.finish();
}

// The hours of sleep that ten patients gained on two drugs (Student 1908), as R's t.test reports them.
const std::vector first_drug{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0};
const std::vector second_drug{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4};

TEST(Difference, OfPairsMatchesStudentsOwnExample) {
    const Difference difference = paired_difference(first_drug, second_drug);
    EXPECT_NEAR(difference.estimate, 1.58, 1e-12);
    EXPECT_NEAR(difference.uncertainty->low, 0.7001142, 1e-6);
    EXPECT_NEAR(difference.uncertainty->high, 2.4598858, 1e-6);
    EXPECT_NEAR(difference.uncertainty->p_value, 0.002833, 1e-6);
    EXPECT_NEAR(*difference.effect_size, 1.58 / 1.8986 * (1 - 3.0 / 71), 1e-4);
}

TEST(Difference, WithoutPairsIsWelchsAndNeverNarrower) {
    const Difference difference = unpaired_difference(first_drug, second_drug);
    EXPECT_NEAR(difference.uncertainty->high, 3.3654832, 0.01);
    EXPECT_GE(difference.uncertainty->high, 3.3654832);
    EXPECT_NEAR(difference.uncertainty->p_value, 0.07939, 0.001);
}

TEST(Difference, FollowsTheTableOfStudentsDistributionForFewValues) {
    // The standard errors are 1 and 1/sqrt(3).
    EXPECT_NEAR(paired_difference(std::vector{0.0, 0.0}, std::vector{-1.0, 1.0}).uncertainty->high, 12.706,
                1e-3);
    EXPECT_NEAR(paired_difference(std::vector{0.0, 0.0, 0.0}, std::vector{-1.0, 0.0, 1.0}).uncertainty->high,
                4.303 / std::sqrt(3), 1e-3);
}

TEST(Comparison, PutsTheLargestChangeFirstAndKnowsWhichWayIsWorse) {
    const validator::Comparison comparison = compare(5, [](std::size_t node, int side) {
        const double own = 100 + 10 * static_cast<double>(node);
        return std::vector{result("rate", "d", own * (side == 0 ? 1 : 0.95)),
                           result("time", "d", own * (side == 0 ? 1 : 1.2), Better::lower),
                           result("same", "d", own), result(side == 0 ? "old" : "new", "d", own)};
    });
    ASSERT_EQ(comparison.metrics.size(), 3U);
    EXPECT_EQ(comparison.metrics[0].name.metric, "time");
    EXPECT_NEAR(*comparison.metrics[0].deviation(), -0.2, 1e-9);
    EXPECT_EQ(comparison.metrics[0].nodes_up, 5U);
    EXPECT_NEAR(*comparison.metrics[1].deviation(), -0.05, 1e-9);
    EXPECT_TRUE(comparison.metrics[1].paired && comparison.metrics[1].clear);
    EXPECT_FALSE(comparison.metrics[2].clear);
    EXPECT_EQ(comparison.alone[0].at(0).metric, "old");
    EXPECT_EQ(comparison.alone[1].at(0).metric, "new");
}

TEST(Comparison, GivesOneNodeNoIntervalHoweverManyDevicesAndStepsItHas) {
    const validator::Comparison comparison = compare(1, [](std::size_t, int side) {
        std::vector<Record> records;
        for (int device = 0; device < 8; ++device) {
            records.push_back(result("rate", std::to_string(device), 0));
            records.back().values.assign(100, 100.0 + device + side);
        }
        return records;
    });
    EXPECT_FALSE(comparison.metrics.at(0).change.uncertainty);
    EXPECT_FALSE(comparison.metrics[0].clear);
}

TEST(Comparison, PairsOnlyTheDevicesThatAreOnBothSides) {
    const validator::Comparison comparison = compare(6, [](std::size_t node, int side) {
        std::vector records{result("rate", "kept", 100), result("rate", "swapped", side == 0 ? 50 : 100)};
        records[1].device_id = side == 0 ? "old" : "new";
        if (side == 0) records.push_back(result("rate", "gone", 10));
        return side == 1 && node >= 3 ? std::vector<Record>{} : records;
    });
    EXPECT_TRUE(comparison.metrics.at(0).paired);
    EXPECT_EQ(comparison.metrics[0].nodes[0], 3U);
    EXPECT_EQ(comparison.metrics[0].change.estimate, 0);
}

TEST(Comparison, CountsFailuresAndCopesWithCountersThatWereZero) {
    const validator::Comparison comparison = compare(4, [](std::size_t node, int side) {
        std::vector records{result("errors", "d", 3.0 * side, Better::lower)};
        if (side == 1 && node > 0)
            records.push_back({.node = "n", .benchmark = "b", .outcome = Outcome::failed});
        return records;
    });
    EXPECT_DOUBLE_EQ(*comparison.metrics.at(0).deviation(), -1);
    EXPECT_DOUBLE_EQ(comparison.metrics[0].means[1], 3);
    EXPECT_EQ(comparison.failures.at(0).failing, (std::array<std::size_t, 2>{0, 3}));
}

/// Three nodes lose 9, 10 and 11% on the logarithmic scale, so the standard error is 0.58%.
validator::Comparison tenth_lost_among(int metrics) {
    return compare(3, [&](std::size_t node, int side) {
        std::vector records{result("lost", "d", std::exp(-side * (0.09 + 0.01 * static_cast<double>(node))))};
        for (int metric = 1; metric < metrics; ++metric)
            records.push_back(result(std::to_string(metric), "d", 1));
        return records;
    });
}

TEST(Regression, TakesMoreEvidenceAmongManyMetrics) {
    // The limit is 8.4 standard errors away. Student's t is 4.3 for one metric, and 14.1 for ten.
    using Answer = validator::RegressionCheck::Answer;
    EXPECT_EQ(check_regressions(tenth_lost_among(1), 0.05).answer(), Answer::regression);
    EXPECT_EQ(check_regressions(tenth_lost_among(10), 0.05).answer(), Answer::cannot_tell);
    EXPECT_NEAR(*check_regressions(tenth_lost_among(10), 0.05).worst_loss,
                1 - std::exp(-0.1 - 4.303 * 0.01 / std::sqrt(3)), 1e-5);
}

TEST(Regression, IsNotRuledOutByMetricsWithNoDirection) {
    const validator::Comparison comparison =
        compare(3, [](std::size_t, int) { return std::vector{result("clock", "d", 1, Better::unknown)}; });
    EXPECT_EQ(check_regressions(comparison, 0.01).answer(), validator::RegressionCheck::Answer::cannot_tell);
}

TEST(Regression, IsNotSeenInNodesThatFailedBeforeToo) {
    const validator::Comparison comparison = compare(64, [](std::size_t node, int side) {
        std::vector records{result("rate", "d", 1)};
        if (node < 4) records.push_back({.node = "n", .benchmark = "b", .outcome = Outcome::failed});
        return side == 0 || node < 4 ? records : std::vector<Record>{};
    });
    EXPECT_EQ(check_regressions(comparison, 0.01).answer(),
              validator::RegressionCheck::Answer::no_regression);
}

/// Each synthetic metric is one trial. A node's devices share its speed, and its luck on each side.
void expect_coverage(bool same_nodes) {
    constexpr std::size_t trials = 600;
    constexpr double truth = -0.02;
    Random random(7);
    std::vector<double> speeds(trials);
    const validator::Comparison comparison = compare(same_nodes ? 5 : 10, [&](std::size_t node, int side) {
        std::vector<Record> records;
        if (!same_nodes && (node < 4) != (side == 0)) return records;
        for (std::size_t trial = 0; trial < trials; ++trial) {
            if (side == 0 || !same_nodes) speeds[trial] = random.normal(0.03);
            const double level = speeds[trial] + random.normal(0.01) + side * std::log1p(truth);
            for (const char* device : {"0", "1", "2"})
                records.push_back(
                    result(fmt::format("m{}", trial), device, std::exp(level + random.normal(0.002))));
        }
        return records;
    });
    double covered = 0;
    for (const validator::MetricComparison& one : comparison.metrics) {
        EXPECT_EQ(one.paired, same_nodes);
        if (one.change.uncertainty->low <= truth && truth <= one.change.uncertainty->high) ++covered;
    }
    EXPECT_NEAR(covered / trials, 0.95, 0.03);  // over three standard errors
}

TEST(Comparison, PairedIntervalsHoldTheTruthNineteenTimesInTwenty) {
    expect_coverage(true);
}

TEST(Comparison, UnpairedIntervalsHoldTheTruthNineteenTimesInTwenty) {
    expect_coverage(false);
}

TEST(Comparison, CallsNothingClearAmongManyMetricsThatDidNotChange) {
    Random random(3);
    const validator::Comparison comparison = compare(6, [&](std::size_t, int) {
        std::vector<Record> records;
        for (int metric = 0; metric < 200; ++metric)
            records.push_back(result(std::to_string(metric), "d", 100 + random.normal(1)));
        return records;
    });
    EXPECT_GT(std::ranges::count_if(comparison.metrics,
                                    [](const validator::MetricComparison& one) {
                                        return one.change.uncertainty->p_value < 0.05;
                                    }),
              0);
    EXPECT_EQ(std::ranges::count(comparison.metrics, true, &validator::MetricComparison::clear), 0);
}

}  // namespace
}  // namespace fleetvet
