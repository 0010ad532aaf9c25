// Devices and cohorts over several nights.

#include <gmock/gmock.h>

#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;

/// So wide that 3% is no finding against the fleet.
constexpr Stage wide{.nights = 10, .between_nodes = 0.012};

double n7_steps_down(At at) {
    return at.node == 7 && at.night >= 8 ? 0.97 : 1;
}

/// The driver goes from 550 to 560 on `first_night`.
std::vector<Record> with_update(std::vector<Record> records, int first_night) {
    for (Record& record : records)
        record.versions = {{"driver", record.time < night(first_night) ? "550" : "560"}};
    return records;
}

TEST(Past, AStepIsFoundAndDatedThoughTheFleetCannotSeeIt) {
    const Judgement judgement = judged(wide.records(n7_steps_down));
    EXPECT_EQ(outline(judgement), "suspect n7");
    const Finding& finding = judgement.nodes[7].findings.at(0);
    EXPECT_EQ(finding.against, Against::history);
    EXPECT_EQ(finding.symptom, Symptom::step);
    EXPECT_EQ(finding.since, night(8));
    EXPECT_NEAR(finding.deviation.value_or(0), -0.03, 0.001);
}

TEST(Past, ASlowDeclineNeverBecomesTheNorm) {
    const Stage long_wide{.nodes = 10, .nights = 40, .between_nodes = 0.012};
    const Judgement judgement = judged(
        long_wide.records([](At at) { return at.node == 7 ? 1 - 0.001 * std::max(at.night - 9, 0) : 1; }));
    EXPECT_EQ(outline(judgement), "suspect n7");
    const Finding& finding = judgement.nodes[7].findings.at(0);
    EXPECT_EQ(finding.symptom, Symptom::decline);
    EXPECT_NEAR(finding.deviation.value_or(0), -0.03, 0.001);
    EXPECT_GE(finding.since, night(10));
    EXPECT_LE(finding.since, night(14));
}

TEST(Past, AReplacedPartStartsAfresh) {
    std::vector<Record> records = wide.records(n7_steps_down);
    for (Record& record : records)
        record.device_id = record.node + (record.node == "n7" && record.time >= night(8) ? "-new" : "");
    EXPECT_EQ(outline(judged(records)), "");
}

TEST(Past, ANodeThatHasRecoveredIsHealthy) {
    EXPECT_EQ(outline(judged(wide.records([](At at) { return at.node == 7 && at.night == 8 ? 0.5 : 1; }))),
              "");
}

TEST(Past, ATimeOfZeroSetsNoBaseline) {
    const Stage times{.nights = 2, .better = Better::lower};
    EXPECT_EQ(outline(judged(times.records([](At at) { return at.node == 7 && at.night == 0 ? 0 : 1; }))),
              "");
}

TEST(Past, OnlyAConfirmedSuspectIsDefectiveWhenStrict) {
    const auto records = Stage{.nights = 3}.records(
        [](At at) { return (at.node == 2 && at.night >= 1) || (at.node == 7 && at.night == 2) ? 0.97 : 1; });
    const Judgement judgement = judged(records);
    EXPECT_EQ(outline(judgement), "suspect n[2,7]");
    EXPECT_TRUE(judgement.nodes[2].findings.at(0).confirmed);
    EXPECT_EQ(outline(judged(records, {}, {.strict = true})), "defective n2; suspect n7");
}

TEST(Past, WhereHealthyNodesDipAFirstDipIsListedAndASecondIsFlagged) {
    const Judgement judgement = judged(Stage{.nights = 10}.records([](At at) {
        const bool passing = at.node < 5 && at.night == at.node + 2;
        return passing || (at.node == 7 && at.night == 9) || (at.node == 8 && at.night >= 8) ? 0.9 : 1;
    }));
    EXPECT_EQ(outline(judgement), "defective n8");
    EXPECT_EQ(judgement.nodes[7].dips, std::vector<std::string>{"gemm"});
}

TEST(Past, ALoneDeviceNeedsThreeEarlierRuns) {
    EXPECT_EQ(outline(judged(Stage{.nodes = 1, .nights = 3}.records())), "inconclusive n0; small_cohort");
    EXPECT_EQ(outline(judged(Stage{.nodes = 1, .nights = 4}.records())), "small_cohort");
}

TEST(Past, AShortBaselineAsksThreeTimesTheFallForADefect) {
    const auto last_night_times = [](int nights, double factor) {
        return outline(judged(Stage{.nodes = 1, .nights = nights}.records(
            [&](At at) { return at.night == nights - 1 ? factor : 1; })));
    };
    EXPECT_EQ(last_night_times(4, 0.9), "suspect n0; small_cohort");
    EXPECT_EQ(last_night_times(4, 0.8), "defective n0; small_cohort");
    EXPECT_EQ(last_night_times(7, 0.9), "defective n0; small_cohort");
}

TEST(Past, OneDevicesPastDoesNotVouchForItsNewNeighbour) {
    std::vector<Record> records = Stage{.nodes = 1, .devices = 2, .nights = 5}.records();
    for (Record& record : records) record.device_id = record.device;
    records.back().device_id = "new";
    EXPECT_EQ(outline(judged(records)), "inconclusive n0; small_cohort");
}

TEST(Change, AnUpdateBlamesNoNodeAndHidesNoFaultLearnedAgainOrNot) {
    for (const double gain : {0.9, 1.1}) {
        const auto records = with_update(Stage{.nights = 5}.records([&](At at) {
            return at.night < 4 ? 1 : gain * (at.node == 7 ? 0.8 : 1);
        }),
                                         4);
        const Criteria old = learned(records, night(3));
        for (const Criteria& criteria : {old, learned(records, night(4), old)}) {
            const Judgement judgement = judged(records, {criteria});
            ASSERT_EQ(outline(judgement), "defective n7; change") << gain;
            const FleetFinding& change = judgement.findings[0];
            EXPECT_NEAR(change.deviation.value_or(0), gain - 1, 0.002);
            EXPECT_EQ(change.since, night(4));
            EXPECT_EQ(change.versions, (std::vector<FleetFinding::VersionChange>{{"driver", "550", "560"}}));
        }
    }
}

TEST(Change, AnUpdateThatCostsSomeNodesALittleMoreBlamesNone) {
    const auto records = Stage{.nodes = 12, .nights = 5}.records(
        [](At at) { return at.night < 4 ? 1 : 0.87 + 0.005 * at.node; });
    EXPECT_EQ(outline(judged(records, {learned(records, night(3))})), "change; noisy");
}

TEST(Change, ANodeThatAGainHasNotReachedIsNotBlamed) {
    auto records = with_update(
        Stage{.nights = 5}.records([](At at) { return at.night == 4 && at.node != 7 ? 1.1 : 1; }), 4);
    for (Record& record : records) {
        if (record.node == "n7") record.versions = {{"driver", "550"}};
    }
    const Judgement judgement = judged(records);
    ASSERT_EQ(outline(judgement), "change");
    EXPECT_EQ(judgement.findings[0].nodes, std::vector<std::string>{"n7"});
}

TEST(Change, ASinkingCohortIsReportedByEveryVersionUntilItIsAccepted) {
    const auto records = Stage{.nights = 10}.records([](At at) { return 1 - 0.005 * at.night; });
    Criteria criteria;
    for (int number = 0; number < 10; ++number) criteria = learned(records, night(number), criteria);
    const auto findings = review(validator::FleetIndex(to_snapshots(records), {}), criteria);
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_THAT(findings[0].message, HasSubstr("4.5% worse on gemm/rate than in criteria version 1"));
    EXPECT_EQ(outline(judged(records, {criteria})), "change");
    EXPECT_EQ(outline(judged(records, {learned(records, night(9), criteria, validator::Lowering::accept)})),
              "");
}

TEST(Change, VersionsOfTheCriteriaAreComparedByTheirCenters) {
    const auto records = Stage{.nights = 2}.records([](At at) { return at.night == 0 ? 1 : 0.9; });
    const Criteria before = learned(records, night(0));
    const Criteria after = learned(records);
    EXPECT_NEAR(validator::compare_criteria(before, after, 0.005).at(0).deviation, -0.1, 0.001);
    EXPECT_TRUE(validator::compare_criteria(after, after, 0.005).empty());
}

/// The symptom begins on night 3.
void expect_one_change_until_accepted(const std::vector<Record>& records, const char* words) {
    const Criteria old = learned(records, night(2));
    const Criteria relearned = learned(records, night(3), old);
    for (const Criteria& criteria : {old, relearned}) {
        const Judgement judgement = judged(records, {criteria});
        ASSERT_EQ(outline(judgement), "change");
        EXPECT_THAT(judgement.findings[0].message, HasSubstr(words));
        EXPECT_THAT(judgement.findings[0].message, HasSubstr("driver 550 to 560"));
    }
    EXPECT_THAT(review(validator::FleetIndex(to_snapshots(records), {}), relearned).at(0).message,
                HasSubstr(words));
    EXPECT_EQ(outline(judged(records, {learned(records, night(3), relearned, validator::Lowering::accept)})),
              "");
}

TEST(Change, AStutterOnEveryNodeIsOneChange) {
    const Stage stage{.nights = 4, .steps = 50};
    expect_one_change_until_accepted(
        with_update(stage.records([](At at) { return at.night == 3 && at.step % 10 == 4 ? 0.7 : 1; }), 3),
        "now stutters by 30%");
}

TEST(Change, ASlowPlaceOnEveryNodeIsOneChange) {
    const Stage stage{.devices = 4, .nights = 4};
    expect_one_change_until_accepted(
        with_update(stage.records([](At at) { return at.night == 3 && at.device == 2 ? 0.8 : 1; }), 3),
        "20% worse on gpu2 gemm/rate");
}

TEST(Change, ACountThatRisesOnEveryNodeIsOneChange) {
    std::vector<Record> records = Stage{.nights = 4, .better = Better::lower}.records();
    for (Record& record : records) {
        record.unit = "count";
        record.values = {record.time == night(3) ? 10.0 : 0.0};
    }
    expect_one_change_until_accepted(with_update(records, 3), "now counts far more");
}

TEST(Past, NightsOnWhichABrokenToolGaveOthersZeroAreNoStandardForANodeThatItSpared) {
    const auto broken = [](At at) { return at.night >= 1 && at.night <= 4 && at.node != 7 ? 0.0 : 1.0; };
    EXPECT_EQ(outline(judged(Stage{.nights = 7}.records(broken))), "");
}

}  // namespace
}  // namespace fleetvet::testing
