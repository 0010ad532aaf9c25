#include "validator/triage/job_evidence.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/synthetic/job.hpp"

namespace fleetvet::testing {
namespace {

/// n1 to n4 under the switch s1, and n5 to n8 under s2. Each has a busy GPU and a port.
class JobEvidenceTest : public ::testing::Test {
protected:
    JobEvidenceTest() {
        for (int number = 1; number <= 8; ++number) {
            const std::string node = fmt::format("n{}", number);
            evidence.nodes.insert(node);
            evidence.topology.paths[node] = {"top", number <= 4 ? "s1" : "s2"};
            for (const auto& [metric, value] : {std::pair("sm_clock", 1980.0),
                                                {"power", 300.0},
                                                {"power_limit", 700.0},
                                                {"utilization", 100.0}})
                evidence.readings[node].push_back({.node = node,
                                                   .benchmark = "gpu-health",
                                                   .metric = metric,
                                                   .device = "gpu0",
                                                   .values = {value}});
            for (const auto& [metric, value] :
                 {std::pair("link_up", 1.0), {"link_rate", 50.0}, {"link_errors", 0.0}})
                evidence.readings[node].push_back({.node = node,
                                                   .benchmark = "rdma-health",
                                                   .metric = metric,
                                                   .device = "mlx5_0",
                                                   .values = {value}});
        }
    }

    Record& at(const std::string& node, const std::string& metric) {
        return *std::ranges::find(evidence.readings.at(node), metric, &Record::metric);
    }

    std::string suspects() {
        result = timed;
        validator::add_job_evidence(result, evidence);
        return names_in(result);
    }

    void store_slow(const std::string& node) {
        evidence.stored.nodes.push_back(
            {.node = node,
             .findings = {{.deviation = -0.2, .observed = 80, .expected = 100, .message = "gemm is slow"}}});
    }

    validator::JobEvidence evidence;
    Triage timed;
    Triage result;
};

TEST_F(JobEvidenceTest, ALowClockIsNamedUnlessTheJobsOwnPowerExplainsIt) {
    EXPECT_EQ(suspects(), "");
    at("n3", "sm_clock").values = {1980, 1650, 1650};
    ASSERT_EQ(suspects(), "n3");
    EXPECT_NEAR(result.suspects[0].slowdown.value_or(0), 0.2, 1e-9);
    at("n3", "power").values = {695};
    EXPECT_EQ(suspects(), "");
    at("n3", "power").values = {80};
    at("n3", "utilization").values = {0};
    EXPECT_EQ(suspects(), "");
    EXPECT_THAT(result.notes, ::testing::ElementsAre(::testing::HasSubstr("0% busy")));
}

TEST_F(JobEvidenceTest, APortIsHeldAgainstTheOtherNodes) {
    at("n2", "link_rate").values = {25};
    at("n7", "link_errors").values = {400};
    at("n8", "link_errors").values = {3};
    ASSERT_EQ(suspects(), "n2 n7");
    EXPECT_EQ(result.suspects[0].slowdown, 1);
    EXPECT_TRUE(result.suspects[1].is_of_network);
}

TEST_F(JobEvidenceTest, ErrorsOnMostPortsUnderOneSwitchBlameTheSwitch) {
    for (const char* node : {"n5", "n6", "n8"}) at(node, "link_errors").values = {400};
    EXPECT_EQ(suspects(), "s2");
}

TEST_F(JobEvidenceTest, WhatMostNodesShowBlamesNoneAndClearsNone) {
    for (const char* node : {"n1", "n2", "n3", "n5", "n6"})
        at(node, "power_limit").fault = FaultKind::thermal;
    EXPECT_EQ(suspects(), "");
    EXPECT_THAT(result.doubts, ::testing::ElementsAre(::testing::HasSubstr("n[1-3,5-6]")));
}

TEST_F(JobEvidenceTest, AStoredFindingCountsForTheJobsNodesUnlessTheirRanksKeepPace) {
    store_slow("n4");
    store_slow("elsewhere");
    ASSERT_EQ(suspects(), "n4");
    EXPECT_NEAR(result.suspects[0].slowdown.value_or(0), 100.0 / 80 - 1, 1e-9);
    timed.nodes_timed = {"n4"};
    timed.detectable = 0.3;
    EXPECT_EQ(suspects(), "n4");
    timed.detectable = 0.05;
    EXPECT_EQ(suspects(), "");
    timed.suspects = {{.rank = 31, .node = "n4", .slowdown = 0.1}};
    ASSERT_EQ(suspects(), "31");
    EXPECT_THAT(result.suspects[0].evidence, ::testing::ElementsAre(::testing::HasSubstr("gemm is slow")));
}

TEST_F(JobEvidenceTest, ABadUplinkCountsOnlyIfTheJobCrossesIt) {
    evidence.stored.findings = {{.kind = FleetFinding::Kind::uplink,
                                 .nodes = {"n1", "n2", "n3", "n4", "idle"},
                                 .deviation = -0.5,
                                 .part = "s1",
                                 .severity = Verdict::defective}};
    ASSERT_EQ(suspects(), "s1");
    EXPECT_EQ(result.suspects[0].nodes.size(), 4);
    evidence.nodes = {"n1", "n2"};
    EXPECT_EQ(suspects(), "");
}

TEST_F(JobEvidenceTest, ANodeThatWasNotReadOrOnlyInPartIsNotCleared) {
    evidence.readings.erase("n1");
    evidence.unread["n1"] = "no route";
    evidence.readings["n2"] = {{.node = "n2", .benchmark = "rdma-health", .outcome = Outcome::timeout}};
    EXPECT_EQ(suspects(), "");
    EXPECT_THAT(result.nodes_unread, ::testing::ElementsAre("n1", "n2"));
    EXPECT_EQ(result.doubts.size(), 2);
}

}  // namespace
}  // namespace fleetvet::testing
