// Records and criteria, as JSON and in bulk.

#include <gmock/gmock.h>

#include <cmath>

#include "core/planning/repair.hpp"
#include "core/results/record_json.hpp"
#include "core/results/snapshot.hpp"
#include "core/verdicts/criteria_json.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using testing::error_of;
using ::testing::HasSubstr;

Record plain(std::vector<double> values, std::string device = "") {
    return {.node = "n1",
            .benchmark = "gemm",
            .metric = "bf16",
            .device = std::move(device),
            .better = Better::higher,
            .values = std::move(values)};
}

Record full() {
    Record record = plain({0.1, 1e-300, 3}, "gpu3");
    record.time = parse_time("2026-03-01T02:00:00.000001Z");
    record.unit = "TFLOP/s";
    record.cohort = "h100";
    record.detail = "a \"quote\"\n";
    record.peer = "gpu4";
    record.group = {"a", "b"};
    record.run = "r1";
    record.device_id = "GPU-1";
    record.model = "H100";
    record.versions = {{"driver", "550"}};
    record.required = true;
    record.extra = R"({"site":{"rack":[1,2]}})";
    return record;
}

std::string refusal(const std::string& json) {
    return error_of([&] { (void)parse_record(json); });
}

TEST(RecordJson, EveryFieldAndUnknownKeysComeBack) {
    EXPECT_EQ(parse_record(to_json_line(full())), full());
}

TEST(RecordJson, AnOutcomeOtherThanOkNeedsOnlyNodeAndBenchmark) {
    EXPECT_EQ(parse_record(R"({"node":7,"benchmark":"gemm","outcome":"Timeout","detail":null})"),
              (Record{.node = "7", .benchmark = "gemm", .outcome = Outcome::timeout}));
}

TEST(RecordJson, ARefusalNamesTheCause) {
    const std::string start = R"({"node":"a","benchmark":"b","metric":"m",)";
    EXPECT_THAT(refusal(start + R"("values":[1]})"), HasSubstr("'better' is missing"));
    EXPECT_THAT(refusal(start + R"("better":"lower","values":[]})"), HasSubstr("'values' is missing"));
    EXPECT_THAT(refusal(start + R"("better":"hihger"})"), HasSubstr("did you mean 'higher'"));
    EXPECT_THAT(refusal(start + R"("values":[1,"2"]})"), HasSubstr("key 'values': item 2"));
    EXPECT_THAT(refusal(start + R"("values":[NaN]})"), HasSubstr("NaN and infinity"));
    EXPECT_THAT(refusal(start + R"("values":[1e999]})"), HasSubstr("too large"));
    EXPECT_THAT(refusal("[1]"), HasSubstr("a JSON object"));
}

TEST(Snapshot, GivesItsRecordBack) {
    EXPECT_EQ(to_snapshots({full()}).at(0).record(0), full());
}

TEST(Snapshot, KeepsDevicesInNaturalOrderWithTheirMedians) {
    const auto snapshots = to_snapshots({plain({9, 1, 2}, "gpu10"), plain({4, 6}, "gpu2")});
    ASSERT_EQ(snapshots.size(), 1U);
    EXPECT_EQ(snapshots[0].medians, (std::vector<double>{5, 2}));
}

TEST(Snapshot, ARepeatIsAnotherResultUnlessItIsEqual) {
    EXPECT_EQ(to_snapshots({plain({1}), plain({1})}).size(), 1U);
    EXPECT_EQ(to_snapshots({plain({1}), plain({2})}).size(), 2U);
}

TEST(Snapshot, BandwidthsBecomeGigabytesASecond) {
    for (const auto& [unit, expected] : {std::pair{"Gb/s", 50.0}, {"MBps", 0.4}, {"GiB/s", 429.4967296}}) {
        Record record = plain({400});
        record.unit = unit;
        const Record stored = to_snapshots({record}).at(0).record(0);
        EXPECT_EQ(stored.unit, "GB/s");
        EXPECT_DOUBLE_EQ(stored.values[0], expected) << unit;
    }
}

TEST(Snapshot, ABandwidthThatOverflowsIsRefused) {
    Record record = plain({1e308});
    record.unit = "TB/s";
    EXPECT_THAT(error_of([&] { (void)to_snapshots({record}); }), HasSubstr("too large"));
}

TEST(Scale, ADeviationIsAShareOfTheReferenceAndNegativeIsWorse) {
    const Scale rate{.better = Better::higher};
    const Scale time{.better = Better::lower};
    EXPECT_NEAR(rate.deviation(rate.level(80), rate.level(100)), -0.2, 1e-12);
    EXPECT_NEAR(time.deviation(time.level(125), time.level(100)), -0.25, 1e-12);
    EXPECT_TRUE(std::isfinite(rate.level(0)));
}

Criteria some_criteria() {
    Criterion criterion{"h100", "gemm", "bf16", "ms", {Scale::Kind::linear, Better::lower, 0.3},
                        5,      20,     {1, 2}};
    criterion.level = {0.1, 1.0 / 3, 10};
    criterion.slower = {-0.1, 0.2, 9};
    criterion.siblings = {0, 0.3, 8};
    criterion.tail = {-0.2, 0.4, 7};
    criterion.sag = {-0.3, 0.5, 6};
    criterion.hiccup_rate = 0.003;
    criterion.hiccup_burst = 2;
    criterion.counter_limit = 6;
    criterion.offsets = {{"gpu0>gpu1", -0.5}};
    criterion.best_level = 0.7;
    criterion.best_version = 2;
    criterion.tolerance = 0.04;
    criterion.repeatability = 0.99;
    criterion.margin_ratio = 1.5;
    return {3, parse_time("2026-03-01"), {criterion}};
}

TEST(CriteriaJson, ReadsBackExactly) {
    EXPECT_EQ(parse_criteria(to_json(some_criteria())), some_criteria());
}

TEST(CriteriaJson, WhatCannotBeJudgedByIsRefused) {
    Criteria criteria = some_criteria();
    criteria.metrics[0].sample.clear();
    EXPECT_THAT(error_of([&] { (void)parse_criteria(to_json(criteria)); }), HasSubstr("incomplete"));
    EXPECT_THAT(error_of([] { (void)parse_criteria("{}"); }), HasSubstr("cannot be read"));
}

TEST(Inspection, IsRefusedIfItNestsTooDeep) {
    const std::string deep = std::string(100, '[') + std::string(100, ']');
    EXPECT_THAT(testing::error_of([&] { (void)parse_inspection(deep); }),
                ::testing::HasSubstr("nests deeper than 64"));
}

}  // namespace
}  // namespace fleetvet
