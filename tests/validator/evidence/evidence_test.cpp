// What counts as evidence: results that are fresh, possible and expected.

#include <gmock/gmock.h>

#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

using std::chrono::days;
using ::testing::HasSubstr;
using validator::EvidenceRules;

EvidenceRules on_night(int number) {
    return {.now = night(number), .max_age = days{30}};
}

Judgement under(EvidenceRules rules, std::vector<Record> records) {
    const validator::FleetIndex fleet(to_snapshots(std::move(records)), {}, std::move(rules));
    return judge(fleet, {learn(fleet)});
}

std::vector<Record> with(std::vector<Record> records, const std::function<void(Record&)>& change) {
    std::ranges::for_each(records, change);
    return records;
}

std::vector<Record> operator+(std::vector<Record> first, const std::vector<Record>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

int number_of(const Record& record) {
    return std::stoi(record.node.substr(1));
}

TEST(Fresh, StaleNodesAreInconclusiveAndSetNoStandard) {
    const auto records = with(Stage{}.records(), [](Record& one) {
        one.time = night(number_of(one) < 14 ? -31 : -29);
        one.values[0] *= number_of(one) < 14 ? 2 : 1;
    });
    const Judgement judgement = under(on_night(0), records);
    EXPECT_EQ(outline(judgement), "inconclusive n[0-13]; small_cohort");
    EXPECT_EQ(judgement.nodes[0].measured, night(-31));
    EXPECT_EQ(judgement.nodes[19].measured, night(-29));
}

TEST(Fresh, AnArchiveCountsFromEachCohortsNewestResult) {
    const auto records = with(Stage{}.records(), [](Record& one) {
        one.cohort = number_of(one) < 10 ? "old" : "new";
        one.time = night(one.node == "n12" ? -431 : number_of(one) < 10 ? -900 : -400);
    });
    EvidenceRules rules = on_night(0);
    EXPECT_EQ(outline(under(rules, records)), "inconclusive n[0-19]");
    rules.is_archive = true;
    EXPECT_EQ(outline(under(rules, records)), "inconclusive n12");
}

TEST(Fresh, AStaleDefectStands) {
    const auto records = with(Stage{}.records(), [](Record& one) {
        if (number_of(one) < 3) one.time = night(-60);
        if (one.node == "n0") one.values[0] /= 2;
        if (one.node == "n1") one.outcome = Outcome::failed;
    });
    EXPECT_EQ(outline(under(on_night(0), records)), "defective n[0-1]; inconclusive n2");
}

TEST(Fresh, OneStaleBenchmarkIsEnough) {
    const auto copies = with(Stage{}.records(), [](Record& one) {
        one.benchmark = "copy";
        if (one.node == "n7") one.time = night(-31);
    });
    const Judgement judgement = under(on_night(0), Stage{}.records() + copies);
    EXPECT_EQ(outline(judgement), "inconclusive n7");
    EXPECT_THAT(judgement.nodes[7].findings.at(0).message, HasSubstr("copy is stale"));
}

TEST(Possible, AResultFromTheFutureNeitherHidesNorOverrulesARealOne) {
    const auto real = Stage{}.records([](At at) { return at.node == 3 ? 0.5 : 1; });
    const auto future = with(Stage{.nodes = 21}.records([](At at) { return at.node == 4 ? 0.5 : 1; }),
                             [](Record& one) { one.time = night(365); });
    const Judgement judgement = under(on_night(0), real + future);
    EXPECT_EQ(outline(judgement), "defective n3; inconclusive n20");
    EXPECT_THAT(judgement.nodes[20].findings.at(0).message, HasSubstr("in the future"));
}

/// The first `count` of 20 nodes read `value`.
std::string reading(double value, int count, Better better, const char* unit) {
    return outline(judged(with(Stage{.better = better}.records(), [&](Record& one) {
        one.unit = unit;
        if (number_of(one) < count) one.values = {value};
    })));
}

TEST(Possible, NoShareOfNodesMakesANegativeOrZeroTimeHealthy) {
    for (const int count : {2, 9, 15}) {
        const std::string expected = "inconclusive n[0-" + std::to_string(count - 1) + ']';
        EXPECT_THAT(reading(-1, count, Better::lower, "us"), ::testing::StartsWith(expected));
        EXPECT_THAT(reading(0, count, Better::lower, "us"), ::testing::StartsWith(expected));
    }
    EXPECT_EQ(reading(-1, 20, Better::lower, "ms"), "inconclusive n[0-19]");
}

TEST(Possible, ZeroThroughputIsADefectOfAFewNodesAndNoMeasurementOfMost) {
    EXPECT_EQ(reading(0, 3, Better::higher, "TFLOP/s"), "defective n[0-2]");
    EXPECT_THAT(reading(0, 14, Better::higher, ""), ::testing::StartsWith("inconclusive n[0-13]"));
    EXPECT_EQ(reading(0, 20, Better::higher, "TFLOP/s"), "inconclusive n[0-19]");
    EXPECT_EQ(reading(0, 20, Better::lower, "count"), "");
}

TEST(Possible, ZeroThroughputOnHalfOfASmallCohortIsNoPass) {
    const auto records = with(Stage{.nodes = 2}.records(), [](Record& one) {
        one.unit = "TFLOP/s";
        if (one.node == "n0") one.values = {0};
    });
    const Judgement judgement = judged(records);
    EXPECT_EQ(judgement.nodes[0].verdict, Verdict::inconclusive);
    EXPECT_THAT(judgement.nodes[0].findings.at(0).message, HasSubstr("it reads 0 TFLOP/s, like half"));
}

TEST(Possible, ZeroInOnePlaceOfEveryNodeIsNotByDesign) {
    EXPECT_EQ(outline(judged(Stage{.devices = 8}.records([](At at) { return at.device == 2 ? 0 : 1; }))),
              "inconclusive n[0-19]");
}

TEST(Possible, ARateFarBeyondItsCohortsIsNoPass) {
    EXPECT_EQ(reading(100'000, 1, Better::higher, "GB/s"), "inconclusive n0");
}

TEST(Possible, OneStepOfACoarseReadingIsNoDefect) {
    const auto verdict_at = [](double milliseconds) {
        return outline(judged(with(Stage{.nights = 4, .better = Better::lower}.records(), [&](Record& one) {
            one.unit = "ms";
            one.values = {one.node == "n7" && one.time > night(1) ? milliseconds : 5};
        })));
    };
    EXPECT_EQ(verdict_at(6), "suspect n7");
    EXPECT_EQ(verdict_at(7), "defective n7");
}

TEST(Complete, DevicesThatVanishFromEveryNodeAreStillMissed) {
    std::vector<Record> records = Stage{.devices = 4, .nights = 2}.records();
    std::erase_if(records, [](const Record& one) { return one.time == night(1) && one.device != "gpu0"; });
    const Judgement judgement = judged(records);
    EXPECT_EQ(outline(judgement), "inconclusive n[0-19]");
    EXPECT_THAT(judgement.nodes[0].findings.at(0).message, HasSubstr("1 result where its run before had 4"));
}

TEST(Complete, DevicesThatWereEachMeasuredApartAllCount) {
    const auto records =
        with(Stage{.devices = 4}.records(), [](Record& one) { one.time += days{one.device[3] - '0'}; });
    EXPECT_EQ(outline(judged(records)), "");
}

TEST(Complete, TheSuitesBenchmarksMustCoverTheGpusThatTheNodeCounts) {
    const auto counts = with(Stage{}.records(), [](Record& one) {
        one = {one.node,
               night(0) + std::chrono::minutes{1},
               "gpu-health",
               "gpu_count",
               "",
               "GPUs",
               Better::higher,
               {8}};
    });
    const auto suite = std::make_shared<const SuiteVersion>(SuiteVersion{"full", {{"gemm", {"gemm", true}}}});
    EvidenceRules rules;
    rules.suites.nodes["n7"] = std::make_shared<const NodeSuites>(NodeSuites{{suite}});
    EXPECT_EQ(outline(under(rules, Stage{.devices = 8}.records() + counts)), "");
    EXPECT_EQ(outline(under(rules, Stage{.devices = 1}.records() + counts)), "inconclusive n7");
}

/// Twenty nodes for three nights. On each later one, the first so many are measured, and n0 to n3 are slow.
Judgement slow_among(const std::vector<int>& measured) {
    std::vector<Record> records = Stage{.nights = 3 + static_cast<int>(measured.size())}.records(
        [](At at) { return at.night >= 3 && at.node < 4 ? 0.8 : 1; });
    std::erase_if(records, [&](const Record& one) {
        return one.time >= night(3) &&
               number_of(one) >= measured.at(static_cast<std::size_t>((one.time - night(3)) / days{1}));
    });
    return judged(records);
}

TEST(Shared, AFallOfMostOfThoseMeasuredTogetherBlamesNoneButIsADefectOfTheFleet) {
    const Judgement judgement = slow_among({5, 5});
    EXPECT_EQ(outline(judgement), "inconclusive n[0-3]; change");
    EXPECT_EQ(judgement.overall(), Verdict::defective);
}

TEST(Shared, TheSameFallIsTheNodesOwnOnceOthersHavePassedBesideOrAfterIt) {
    EXPECT_EQ(outline(slow_among({20, 4, 4})), "defective n[0-3]");
    EXPECT_EQ(outline(slow_among({4, 20})), "defective n[0-3]");
}

TEST(Shared, NodesThatFallBackAfterAGainAreNotTakenForLaggards) {
    const auto speed = [](At at) { return at.night >= 4 && (at.night < 7 || at.node >= 3) ? 1.25 : 1; };
    EXPECT_THAT(outline(judged(Stage{.nights = 9}.records(speed))),
                ::testing::StartsWith("defective n[0-2]"));
}

TEST(Shared, AFallOfAWholeCohortCountsInTheExitStatusBeyondAlpha) {
    const auto overall = [](double speed) {
        return judged(Stage{.nights = 6}.records([&](At at) { return at.night >= 4 ? speed : 1; })).overall();
    };
    EXPECT_EQ(overall(0.97), Verdict::healthy);
    EXPECT_EQ(overall(0.9), Verdict::defective);
}

TEST(Renamed, TheSameGpusUnderANewNameAreNoticed) {
    const auto records = with(Stage{.devices = 2, .nights = 2}.records(), [](Record& one) {
        one.device_id = one.node + one.device;
        if (one.node == "n7" && one.time == night(1)) one.node = "m7";
    });
    const Judgement judgement = judged(records);
    ASSERT_EQ(outline(judgement), "renamed");
    EXPECT_THAT(judgement.findings[0].message, HasSubstr("node rename n7 m7"));
}

}  // namespace
}  // namespace fleetvet::testing
