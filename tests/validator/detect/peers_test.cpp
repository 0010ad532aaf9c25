// One night's results against the fleet, the sibling devices and the floors.

#include <gmock/gmock.h>

#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;

/// Multiplies all of n7's values.
auto n7_times(double factor) {
    return [=](At at) { return at.node == 7 ? factor : 1; };
}

/// A fleet of scalars, with node i reading `value(i)`.
Judgement judged_values(int nodes, Better better, const std::function<double(int)>& value) {
    std::vector<Record> records = Stage{.nodes = nodes, .better = better}.records();
    for (int node = 0; Record & record : records) record.values = {value(node++)};
    return judged(records);
}

TEST(Fleet, AFindingSaysWhichDeviceHowFarOffAndAgainstWhat) {
    const Judgement judgement = judged(Stage{}.records(n7_times(0.8)));
    EXPECT_EQ(outline(judgement), "defective n7");
    const Finding& finding = judgement.nodes[7].findings.at(0);
    EXPECT_EQ(finding.against, Against::fleet);
    EXPECT_NEAR(finding.deviation.value_or(0), -0.2, 1e-9);
    EXPECT_NEAR(finding.similarity.value_or(0), 0.8, 1e-9);
    EXPECT_EQ(finding.message, "gpu0 gemm rate is 20% below the fleet (80 against 100)");
}

TEST(Fleet, ATightMetricIsSuspectFromOnePercentAndDefectiveBeyondFive) {
    EXPECT_EQ(outline(judged(Stage{}.records(n7_times(0.992)))), "");
    EXPECT_EQ(outline(judged(Stage{}.records(n7_times(0.97)))), "suspect n7");
    EXPECT_EQ(outline(judged(Stage{}.records(n7_times(0.94)))), "defective n7");
    EXPECT_EQ(outline(judged(Stage{}.records(n7_times(0.94)), {}, {.alpha = 0.9})), "suspect n7");
}

TEST(Fleet, AFewNoisyDevicesDoNotHideOneAtUnderHalfTheirSpeed) {
    const auto slow_n0 = [](At at) { return at.node == 0 ? 0.6 : 1; };  // 42, beside 85, 100, 115 and 130
    const Stage once{.nodes = 5, .between_nodes = 0.15};
    EXPECT_EQ(judged(once.records()).count(Verdict::healthy), 5);
    EXPECT_EQ(judged(once.records(slow_n0)).nodes[0].verdict, Verdict::suspect);
    const Stage twice{.nodes = 5, .nights = 2, .between_nodes = 0.15};
    EXPECT_EQ(judged(twice.records(slow_n0)).nodes[0].verdict, Verdict::defective);
}

TEST(Fleet, ANoisyMetricShowsOnlyLargeFaultsAndSaysSo) {
    const Stage noisy{.nodes = 40, .between_nodes = 0.04};
    EXPECT_EQ(outline(judged(noisy.records(n7_times(0.9)))), "noisy");
    EXPECT_EQ(outline(judged(noisy.records(n7_times(0.7)))), "defective n7; noisy");
}

TEST(Fleet, OnlyTheWorseSideCounts) {
    const Stage times{.better = Better::lower};
    EXPECT_EQ(outline(judged(times.records(n7_times(1.2)))), "defective n7");
    EXPECT_EQ(outline(judged(times.records(n7_times(0.8)))), "");
}

TEST(Fleet, TheCutGrowsWithTheNumberOfResults) {
    // The normal distribution's quantiles for 3e-4 and for 3e-4 / 2500.
    EXPECT_NEAR(validator::Threshold(1, 0.01).sigmas(), 3.43, 0.01);
    EXPECT_NEAR(validator::Threshold(2500, 0.01).sigmas(), 5.17, 0.01);
}

TEST(Fleet, LearningHoldsWithAThirdFaulty) {
    const Stage stage{.nodes = 30};
    EXPECT_EQ(outline(judged(stage.records([](At at) { return at.node < 10 ? 0.9 : 1; }))),
              "defective n[0-9]");
    EXPECT_EQ(outline(judged(stage.records([](At at) { return at.node < 10 ? 0.92 - 0.02 * at.node : 1; }))),
              "defective n[0-9]");
}

TEST(Fleet, AFastMinorityBlamesNobodyButIsToldOfOnceItIsFarAhead) {
    const auto ahead_by = [](double gain) {
        return judged(Stage{}.records([&](At at) { return at.node < 5 ? gain : 1; }));
    };
    EXPECT_EQ(outline(ahead_by(1.03)), "");
    EXPECT_EQ(outline(ahead_by(1.2)), "split");
    EXPECT_EQ(ahead_by(1.2).overall(), Verdict::healthy);
    EXPECT_EQ(outline(ahead_by(2)), "split");
    EXPECT_EQ(ahead_by(2).overall(), Verdict::inconclusive);
}

TEST(Fleet, TheSlowerOfTwoEqualPopulationsIsNeitherPassedNorBlamed) {
    EXPECT_EQ(outline(judged(Stage{}.records([](At at) { return at.node < 10 ? 0.8 : 1; }))),
              "inconclusive n[0-9]; split");
}

TEST(Fleet, AGrossFaultIsSuspectAmongThreeDevicesAndDefectiveAmongFour) {
    const auto slow = [](At at) { return at.node == 1 ? 0.7 : 1; };
    EXPECT_EQ(outline(judged(Stage{.nodes = 3}.records(slow))), "suspect n1; small_cohort");
    EXPECT_EQ(outline(judged(Stage{.nodes = 4}.records(slow))), "defective n1; small_cohort");
}

TEST(Fleet, CohortsAreJudgedApart) {
    std::vector<Record> records = Stage{.nodes = 40}.records([](At at) { return at.node < 10 ? 0.5 : 1; });
    for (std::size_t node = 0; node < 10; ++node) records[node].cohort = "older";
    EXPECT_EQ(outline(judged(records)), "");
}

TEST(Fleet, AMetricWithNoDirectionIsJudgedOnlyOnceTheConfigGivesOne) {
    const auto records = Stage{.better = Better::unknown}.records(n7_times(0.8));
    EXPECT_EQ(outline(judged(records)), "inconclusive n[0-19]; no_direction");
    EXPECT_EQ(outline(judged(records, {}, {.directions = {{"gemm/*", Better::higher}}})), "defective n7");
}

TEST(Fleet, WithoutItsCriterionAMetricIsInconclusive) {
    EXPECT_EQ(outline(judged(Stage{}.records(), {Criteria{1}})), "inconclusive n[0-19]");
}

TEST(Fleet, APlaceThatIsSlowerOnEveryNodeIsSoByDesign) {
    const auto factor = [](At at) {
        return (at.device == 3 ? 0.5 : 1) * n7_times(at.device == 3 ? 0.9 : 1)(at);
    };
    EXPECT_EQ(outline(judged(Stage{.devices = 4}.records(factor))), "defective n7");
}

TEST(Fleet, APlaceThatIsFasterByDesignKeepsItsStandardAmongAFewNodes) {
    for (const int nodes : {4, 5, 6}) {
        const auto factor = [](At at) { return at.device == 3 && at.node != 1 ? 2 : 1; };
        EXPECT_THAT(outline(judged(Stage{.nodes = nodes, .devices = 8}.records(factor))),
                    ::testing::StartsWith("defective n1"))
            << nodes;
    }
}

TEST(Fleet, RepeatabilityAndMarginRatioAreReported) {
    // The slowest healthy node is 0.2% from the center, and n7 is 10%.
    const auto quality = validator::benchmark_quality(learned(Stage{}.records(n7_times(0.9))), 0.95).at(0);
    EXPECT_NEAR(quality.margin_ratio.value_or(0), 10 / 0.2, 1e-6);
    EXPECT_GT(quality.repeatability, 1 - 0.004);
    EXPECT_LT(quality.repeatability, 1 - 0.001);
}

TEST(Values, AConstantIsComparedExactly) {
    EXPECT_EQ(outline(judged_values(20, Better::higher, [](int) { return 0; })), "");
    EXPECT_EQ(outline(judged_values(20, Better::higher, [](int n) { return n == 7 ? 15 : 16; })),
              "defective n7");
}

TEST(Values, RoundingIsNoFault) {
    const auto rounded = [](int node) { return node == 0 ? 0.029 : node < 3 ? 0.031 : 0.030; };
    EXPECT_EQ(outline(judged_values(20, Better::lower, rounded)), "noisy");
}

TEST(Values, ACounterIsSuspectAboveTwoAndDefectiveAboveTwenty) {
    const auto counts = [](int node) { return node == 1 ? 2 : node == 2 ? 15 : node == 3 ? 500 : 0; };
    // A count of 2 is healthy, and so raises the limit to 4 * 2 + 2.
    EXPECT_EQ(outline(judged_values(20, Better::lower, counts)), "defective n3; suspect n2");
    EXPECT_EQ(outline(judged_values(20, Better::lower, [](int n) { return n == 7 ? 3 : 0; })), "suspect n7");
}

TEST(Values, SmallWholeNumbersFromZeroUpAreCountsWithoutAUnit) {
    EXPECT_EQ(outline(judged_values(20, Better::lower, [](int n) { return n == 7 ? 900 : n % 4; })),
              "defective n7");
}

TEST(Values, ARateOfZeroIsDefectiveAndATimeOfZeroIsNoMeasurement) {
    EXPECT_EQ(outline(judged(Stage{}.records(n7_times(0)))), "defective n7");
    EXPECT_EQ(outline(judged(Stage{.better = Better::lower}.records(n7_times(0)))), "inconclusive n7");
}

Judgement judged_steps(const std::function<double(int)>& of_n7) {
    return judged(Stage{.steps = 100}.records([&](At at) { return at.node == 7 ? of_n7(at.step) : 1; }));
}

TEST(Shape, AStutterInOneStepOfTenIsFoundThoughTheMedianIsWell) {
    const Judgement judgement = judged_steps([](int step) { return step % 10 == 3 ? 0.7 : 1; });
    EXPECT_EQ(outline(judgement), "defective n7");
    EXPECT_THAT(judgement.nodes[7].findings.at(0).message, HasSubstr("10 of 100 steps are 30% below"));
}

TEST(Shape, ASagLateInTheRunIsFound) {
    const Judgement judgement = judged_steps([](int step) { return step >= 75 ? 0.85 : 1; });
    EXPECT_EQ(outline(judgement), "defective n7");
    EXPECT_EQ(judgement.nodes[7].findings.at(0).symptom, Symptom::sag);
}

TEST(Shape, ManyMildlySlowStepsAreFoundThroughTheCdfThoughTheMedianAndTheTailAreWell) {
    // One step in ten is 8% slow everywhere. On n7 three more are 4% slow.
    const auto records = Stage{.steps = 100}.records([](At at) {
        return at.step % 10 == 0                                           ? 0.92
               : at.node == 7 && at.step % 10 % 2 == 0 && at.step % 10 < 8 ? 0.96
                                                                           : 1;
    });
    const Judgement judgement = judged(records);
    ASSERT_EQ(outline(judgement), "suspect n7");
    EXPECT_THAT(judgement.nodes[7].findings.at(0).message, HasSubstr("40 of 100 steps are 4.0% below"));

    Criteria as_slow = learned(records);
    std::vector<double>& cdf = as_slow.metrics.at(0).sample;
    std::fill(cdf.begin() + 10, cdf.begin() + 40, 96);
    EXPECT_EQ(outline(judged(records, {as_slow})), "");
}

TEST(Shape, RareHiccupsAreNoFindingHoweverDeep) {
    EXPECT_EQ(outline(judged_steps([](int step) { return step == 10 || step == 57 ? 0.1 : 1; })), "");
}

TEST(Shape, OneBurstIsSuspectUnlessBurstsAreUsualInTheCohort) {
    const auto burst_on = [](int nodes) {
        return [=](At at) { return at.node < nodes && at.step >= 20 && at.step < 25 ? 0.85 : 1; };
    };
    const Stage stage{.nodes = 40, .steps = 50};
    EXPECT_EQ(outline(judged(stage.records(burst_on(1)))), "suspect n0");
    EXPECT_EQ(outline(judged(stage.records(burst_on(4)))), "");
}

TEST(Shape, AMedianOnTheSlowerOfTwoUsualSpeedsIsNoFindingUnlessBothAreSlow) {
    // Two steps of five are slow, but three on n2. All of n7's are 10% slower still.
    const auto factor = [](At at) {
        return (at.step % 5 < (at.node == 2 ? 3 : 2) ? 0.8 : 1) * n7_times(0.9)(at);
    };
    EXPECT_EQ(outline(judged(Stage{.steps = 50}.records(factor))), "defective n7");
}

TEST(Shape, StepsThatAreSlowOnlyBesideTheDevicesOwnFastOnesAreNoDefect) {
    EXPECT_EQ(outline(judged_steps([](int step) { return step % 5 < 3 ? 1.2 : 1; })), "suspect n7");
}

TEST(Shape, AStutterThatFillsTheLastQuarterByChanceIsNoSag) {
    const Judgement judgement =
        judged_steps([](int step) { return step % 5 < (step < 75 ? 2 : 3) ? 0.8 : 1; });
    EXPECT_EQ(judgement.nodes[7].findings.at(0).symptom, Symptom::stutter);
}

TEST(Shape, ASaggingDeviceDoesNotMakeItsBenchmarkNoisy) {
    const auto records = Stage{.nodes = 10, .steps = 40}.records(
        [](At at) { return at.node == 7 && at.step >= 30 ? 0.5 : 1; });
    EXPECT_GT(learned(records).metrics.at(0).repeatability, 1 - 0.004);
}

TEST(Siblings, ALoneNodesDevicesJudgeEachOther) {
    const Stage lone{.nodes = 1, .devices = 8};
    EXPECT_EQ(outline(judged(lone.records())), "small_cohort");
    const Judgement judgement = judged(lone.records([](At at) { return at.device == 5 ? 0.9 : 1; }));
    EXPECT_EQ(outline(judgement), "defective n0; small_cohort");
    EXPECT_EQ(judgement.nodes[0].findings.at(0).against, Against::siblings);
    EXPECT_EQ(judgement.nodes[0].findings.at(0).device, "gpu5");
}

TEST(Siblings, TwoAloneCannotVouchForEachOther) {
    EXPECT_EQ(outline(judged(Stage{.nodes = 1, .devices = 2}.records())), "inconclusive n0; small_cohort");
}

TEST(Siblings, ShowAFaultThatHidesInTheFleetsSpread) {
    const Stage wide{.devices = 4, .between_nodes = 0.015};
    const Judgement judgement =
        judged(wide.records([](At at) { return at.node == 7 && at.device == 1 ? 0.97 : 1; }));
    EXPECT_EQ(outline(judgement), "suspect n7; noisy");
    EXPECT_EQ(judgement.nodes[7].findings.at(0).against, Against::siblings);
}

TEST(Floors, JudgeEvenALoneDevice) {
    const auto with_limit = [](double limit) {
        return judged(Stage{.nodes = 1}.records(),
                      {.floors = {{"*", "gemm", "rate", "", limit, "the maker"}}});
    };
    EXPECT_EQ(outline(with_limit(90)), "small_cohort");
    EXPECT_EQ(outline(with_limit(101)), "defective n0; small_cohort");
}

TEST(Causes, SlowCopiesAndANarrowLinkAreOneProblemWithItsCure) {
    std::vector<Record> records;
    for (Record record :
         Stage{.devices = 4}.records([](At at) { return at.node == 7 && at.device == 2 ? 0.5 : 1; })) {
        for (const char* metric : {"h2d", "d2h", "pcie_width"}) {
            record.benchmark = "gpu-copy";
            record.metric = metric;
            records.push_back(record);
        }
    }
    const std::vector<Problem> problems = judged(records).nodes[7].problems;
    ASSERT_EQ(problems.size(), 1U);
    EXPECT_EQ(problems[0].devices, std::vector<std::string>{"gpu2"});
    EXPECT_THAT(problems[0].next_step, HasSubstr("reseat"));
}

TEST(Causes, AWrongSettingIsToBeCorrectedUnlessThePartHasFailedToo) {
    std::vector<Record> records = Stage{.devices = 4}.records();
    Record failure = records[0];
    failure.values.clear();
    failure.outcome = Outcome::failed;
    const auto action_after = [&](const char* metric, FaultKind fault, Action action) {
        failure.metric = metric;
        failure.fault = fault;
        failure.action = action;
        records.push_back(failure);
        return judged(records).nodes[0].problems.at(0);
    };
    EXPECT_EQ(action_after("persistence_mode", FaultKind::setup, Action::fix_setting).cause,
              "a setting is wrong");
    EXPECT_EQ(action_after("memory", FaultKind::other, Action::none).action, Action::run_diagnostics);
}

TEST(Causes, ASlowRackIsOneFindingAndItsNodesKeepTheirVerdicts) {
    Topology topology;
    for (int node = 0; node < 20; ++node)
        topology.paths['n' + std::to_string(node)] = {"spine", 'r' + std::to_string(node / 4)};
    const Judgement judgement =
        judged(Stage{}.records([](At at) { return at.node / 4 == 1 ? 0.9 : 1; }), {.topology = topology});
    EXPECT_EQ(outline(judgement), "defective n[4-7]; rack");
    EXPECT_EQ(judgement.findings.at(0).rack, "spine/r1");
}

TEST(Causes, AVersionThatOnlyTheSlowNodesRunIsNamed) {
    std::vector<Record> records = Stage{}.records([](At at) { return at.node < 4 ? 0.9 : 1; });
    for (int node = 0; Record & record : records) record.versions = {{"driver", node++ < 4 ? "560" : "550"}};
    const Judgement judgement = judged(records);
    EXPECT_EQ(outline(judgement), "defective n[0-3]; version; rollout");
    EXPECT_THAT(judgement.findings.at(0).message, HasSubstr("driver 560 is slow"));
}

}  // namespace
}  // namespace fleetvet::testing
