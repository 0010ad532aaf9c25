#include <gmock/gmock.h>

#include "tests/validator/staged_fleet.hpp"

namespace fleetvet {
namespace {

/// A reading of node-health with one count, which warns if it has a `trouble`.
Record node_count(int node, const std::string& metric, const std::string& trouble = "", int night = 0) {
    return {.node = 'n' + std::to_string(node),
            .time = testing::night(night),
            .benchmark = "node-health",
            .metric = metric,
            .unit = "count",
            .better = Better::lower,
            .values = {trouble.empty() ? 0.0 : 1.0},
            .detail = trouble,
            .fault = trouble.empty() ? FaultKind::none : FaultKind::storage};
}

/// Of twenty nodes, the first so many warn.
Judgement with_warnings(const std::string& metric, int warning) {
    std::vector<Record> records = testing::Stage{}.records();
    for (int node = 0; node < 20; ++node)
        records.push_back(node_count(node, metric, node < warning ? "/home" : ""));
    return testing::judged(records);
}

TEST(NodeFaults, AMountThatHangsOnAFewIsTheirsAndOnMostIsTheFleets) {
    EXPECT_EQ(testing::outline(with_warnings("hung_mounts", 4)), "suspect n[0-3]");
    const Judgement most = with_warnings("hung_mounts", 15);
    ASSERT_EQ(testing::outline(most), "storage");
    EXPECT_EQ(most.findings[0].severity, Verdict::inconclusive);
    EXPECT_EQ(most.findings[0].nodes.size(), 15);
}

TEST(NodeFaults, AFullSharedFilesystemIsNeverANodesAndAFullDiskAlwaysIs) {
    EXPECT_EQ(testing::outline(with_warnings("full_shared_mounts", 1)), "storage");
    EXPECT_EQ(testing::outline(with_warnings("full_disks", 15)), "suspect n[0-14]");
}

TEST(NodeFaults, ACleanReadingAloneMakesNoNodeHealthy) {
    std::vector<Record> records;
    records.reserve(6);
    for (int node = 0; node < 6; ++node) records.push_back(node_count(node, "disk_faults"));
    EXPECT_EQ(testing::outline(testing::judged(records)), "inconclusive n[0-5]");
}

TEST(NodeFaults, AFailureStandsUntilItsOwnSourceIsReadAgain) {
    std::vector<Record> records = testing::Stage{}.records();
    for (int node = 0; node < 20; ++node) records.push_back(node_count(node, "disk_faults", "", 1));
    records.push_back(node_count(7, "nvme_failures", "nvme0 has become read-only"));
    records.back().outcome = Outcome::failed;
    records.back().values.clear();
    EXPECT_EQ(testing::outline(testing::judged(records)), "defective n7");
    records.push_back(node_count(7, "nvme_failures", "", 1));
    EXPECT_EQ(testing::outline(testing::judged(records)), "");
}

TEST(NodeFaults, ACohortOfTwoBuildsLeavesNoNodeInconclusive) {
    std::vector<Record> records = testing::Stage{}.records();
    for (int node = 0; node < 20; ++node) {
        Record& dimms = records.emplace_back(node_count(node, "dimms"));
        dimms.unit = "DIMMs";
        dimms.better = Better::higher;
        dimms.values = {node < 10 ? 16.0 : 32.0};
    }
    EXPECT_EQ(testing::outline(testing::judged(records)), "split");
}

TEST(NodeFaults, AWarningOfTheNodeIsNotTakenForTheCauseOfASlowGpu) {
    std::vector<Record> records =
        testing::Stage{}.records([](testing::At at) { return at.node == 0 ? 0.5 : 1; });
    for (int node = 0; node < 20; ++node)
        records.push_back(node_count(node, "full_disks", node == 0 ? "/raid" : ""));
    EXPECT_THAT(testing::judged(records).nodes[0].problems,
                ::testing::ElementsAre(::testing::Field(&Problem::cause, "compute is slow"),
                                       ::testing::Field(&Problem::cause, "a filesystem is full")));
}

Record node_failure(int node, const std::string& metric, FaultKind fault) {
    Record record = node_count(node, metric, "it is broken");
    record.outcome = Outcome::failed;
    record.values.clear();
    record.fault = fault;
    return record;
}

TEST(NodeFaults, FailuresOfMemoryAndDrivesAreEachNodesOwnHoweverManyHaveThem) {
    const auto on_most = [](const std::string& metric, FaultKind fault) {
        std::vector<Record> records = testing::Stage{}.records();
        for (int node = 0; node < 20; ++node)
            records.push_back(node < 15 ? node_failure(node, metric, fault) : node_count(node, metric));
        return records;
    };
    EXPECT_EQ(testing::outline(testing::judged(on_most("edac_uncorrected", FaultKind::memory))),
              "defective n[0-14]");
    EXPECT_EQ(testing::outline(testing::judged(on_most("too_little_power", FaultKind::power))),
              "inconclusive n[0-14]; failing_test");
    std::vector<Record> full = on_most("full_system_disks", FaultKind::storage);
    full.push_back(node_failure(0, "nvme_dead", FaultKind::storage));
    EXPECT_EQ(testing::outline(testing::judged(full)), "defective n0; inconclusive n[1-14]; failing_test");
}

/// The first so many nodes warn, and on the next night the readings of all have only another metric.
std::vector<Record> warned_and_not_read_again(const std::string& metric, int warning) {
    std::vector<Record> records = testing::Stage{}.records();
    for (int node = 0; node < 20; ++node) {
        records.push_back(node_count(node, metric, node < warning ? "Fan3" : ""));
        for (const int night : {0, 1}) records.push_back(node_count(node, "disk_faults", "", night));
    }
    return records;
}

TEST(NodeFaults, AWarningStandsUntilItsOwnMetricIsReadAgain) {
    std::vector<Record> records = warned_and_not_read_again("fan_faults", 1);
    EXPECT_EQ(testing::outline(testing::judged(records)), "suspect n0");
    records.push_back(node_count(0, "fan_faults", "", 1));
    EXPECT_EQ(testing::outline(testing::judged(records)), "");
    EXPECT_EQ(testing::outline(testing::judged(warned_and_not_read_again("silent_sources", 1))), "");
    EXPECT_EQ(testing::outline(testing::judged(warned_and_not_read_again("fan_faults", 15))), "failing_test");
}

TEST(NodeFaults, ANodeKeepsTheTroublesThatItDoesNotShare) {
    std::vector<Record> records = testing::Stage{}.records();
    for (int node = 0; node < 20; ++node)
        records.push_back(node_count(node, "fan_faults", node == 0 ? "Fan3; Fan8" : "Fan8"));
    const Judgement judgement = testing::judged(records);
    ASSERT_EQ(testing::outline(judgement), "suspect n0; failing_test");
    EXPECT_THAT(judgement.nodes[0].findings.at(0).message, ::testing::EndsWith(": Fan3"));
}

}  // namespace
}  // namespace fleetvet
