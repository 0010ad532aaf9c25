// What several results show that one does not, and what one result does not prove.

#include <gmock/gmock.h>

#include "core/base/random.hpp"
#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;
using Factor = std::function<double(At)>;

/// The stage's records under each of `metrics`. `factor_of` is given the metric's number.
std::vector<Record> with_metrics(const Stage& stage, const std::vector<std::string>& metrics,
                                 const std::function<Factor(int)>& factor_of) {
    std::vector<Record> all;
    for (int number = 0; const std::string& metric : metrics) {
        for (Record& record : stage.records(factor_of(number++)))
            all.emplace_back(std::move(record)).metric = metric;
    }
    return all;
}

/// Normal noise from run to run, times `factor`.
Factor noisy(double spread, std::uint64_t seed, const Factor& factor) {
    return [=, random = Random(seed)](At at) mutable { return (1 + random.normal(spread)) * factor(at); };
}

/// n7 is at `factor` from `first_night` on.
Factor n7_from(int first_night, double factor) {
    return [=](At at) { return at.node == 7 && at.night >= first_night ? factor : 1; };
}

TEST(Pooling, AFallOfUnderOnePercentCountsOnceItHasRepeated) {
    const Stage stage{.nights = 10};
    const Judgement once = judged(stage.records(n7_from(9, 0.993)));
    EXPECT_EQ(outline(once), "");
    EXPECT_EQ(once.nodes[7].dips, std::vector<std::string>{"gemm"});
    EXPECT_EQ(outline(judged(stage.records(n7_from(8, 0.993)))), "suspect n7");
    EXPECT_EQ(outline(judged(stage.records(n7_from(3, 0.997)))), "");
}

TEST(Pooling, ADeviceThatWasAlwaysSlowIsFoundOverItsNights) {
    // 3% is three spreads of one run, and about ten of the median of 14.
    const auto records = [](int nights) {
        return Stage{.nodes = 60, .nights = nights}.records(noisy(0.01, 1, n7_from(0, 0.97)));
    };
    EXPECT_EQ(outline(judged(records(1))), "");
    const Judgement judgement = judged(records(14));
    ASSERT_EQ(outline(judgement), "suspect n7");
    EXPECT_THAT(judgement.nodes[7].findings.at(0).message, HasSubstr("over 14 runs"));
}

TEST(Pooling, AMendedDeviceIsNotHeldToItsOldResults) {
    const Factor mended = [](At at) { return at.node == 7 && at.night < 12 ? 0.9 : 1; };
    EXPECT_EQ(outline(judged(Stage{.nodes = 60, .nights = 14}.records(noisy(0.005, 1, mended)))), "");
}

TEST(Pooling, AFallThatIsLostInEachMetricShowsInThemAll) {
    std::vector<std::string> metrics;
    for (char name = 'a'; name < 'q'; ++name) metrics.emplace_back(1, name);
    const auto with_slow = [&](int slow_metrics) {
        return judged(with_metrics({.nodes = 40, .nights = 14}, metrics, [&](int metric) {
            return noisy(0.006, static_cast<std::uint64_t>(metric),
                         n7_from(12, metric < slow_metrics ? 0.982 : 1));
        }));
    };
    EXPECT_EQ(outline(with_slow(1)), "");
    const Judgement judgement = with_slow(16);
    ASSERT_EQ(outline(judgement), "suspect n7");
    EXPECT_THAT(judgement.nodes[7].findings.at(0).message,
                HasSubstr("with most of that benchmark's metrics"));
}

/// n7's last night is at `factor`. It and the `others` before it were once at 90%.
Judgement after_dips(int others, double factor) {
    return judged(Stage{.nights = 10}.records([=](At at) {
        if (at.node > 7 || at.node < 7 - others) return 1.0;
        return at.night == 4 ? 0.9 : at.node == 7 && at.night == 9 ? factor : 1;
    }));
}

TEST(FirstFall, IsADipWhereTheCohortHasDippedAsDeeplyBefore) {
    EXPECT_EQ(outline(after_dips(1, 0.9)), "");
    EXPECT_EQ(after_dips(1, 0.9).nodes[7].dips, std::vector<std::string>{"gemm"});
    EXPECT_EQ(outline(after_dips(1, 0.85)), "suspect n7");
    EXPECT_EQ(outline(after_dips(1, 0.7)), "defective n7");
}

TEST(FirstFall, IsSuspectWhereOnlyTheDeviceItselfHasDipped) {
    EXPECT_EQ(outline(after_dips(0, 0.9)), "suspect n7");
}

TEST(FirstFall, IsNoDipOnADeviceThatKeepsFallingUntilItHasStopped) {
    // Nights 10, 12, 14 and 16 are slow.
    const auto after = [](int nights, int nodes_alike) {
        return judged(Stage{.nodes = 40, .nights = nights}.records([=](At at) {
            const int night = at.night + at.node % 2;
            return at.node < nodes_alike && night >= 10 && night <= 16 && night % 2 == 0 ? 0.87 : 1;
        }));
    };
    const Judgement judgement = after(18, 1);
    ASSERT_EQ(outline(judgement), "suspect n0");
    EXPECT_THAT(judgement.nodes[0].findings.at(0).message,
                HasSubstr("4 times in 18 runs, lately to 13% below"));
    EXPECT_EQ(outline(after(19, 1)), "suspect n0");
    EXPECT_EQ(outline(after(20, 1)), "");
    EXPECT_EQ(after(18, 16).count(Verdict::healthy), 40U);
}

TEST(FirstFall, IsADefectWhereNothingHasEverDipped) {
    EXPECT_EQ(outline(judged(Stage{.nights = 10}.records(n7_from(9, 0.9)))), "defective n7");
}

/// n7 is at `factor` on the first `slow_metrics`, on each of the `nights`.
std::string sweep(const std::vector<std::string>& metrics, int slow_metrics, double factor, int nights = 1) {
    return outline(judged(with_metrics({.nights = nights}, metrics, [&](int metric) {
        return n7_from(0, metric < slow_metrics ? factor : 1);
    })));
}

TEST(Sweep, OneSlowSizeIsNoDefectUnlessItIsGrossOrRepeats) {
    const std::vector<std::string> sizes{"allreduce_1MiB_busbw", "allreduce_64MiB_busbw",
                                         "allreduce_1GiB_busbw"};
    EXPECT_EQ(sweep(sizes, 1, 0.88), "suspect n7");
    EXPECT_EQ(sweep(sizes, 2, 0.88), "defective n7");
    EXPECT_EQ(sweep(sizes, 1, 0.5), "defective n7");
    EXPECT_EQ(sweep(sizes, 1, 0.88, 2), "defective n7");
}

TEST(Sweep, PrecisionsAreNoSizes) {
    EXPECT_EQ(sweep({"fp16_flops", "fp32_flops", "fp64_flops"}, 1, 0.88), "defective n7");
}

}  // namespace
}  // namespace fleetvet::testing
