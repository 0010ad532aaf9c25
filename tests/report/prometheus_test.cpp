#include "report/prometheus.hpp"

#include <gmock/gmock.h>

#include "core/base/text.hpp"

namespace fleetvet {
namespace {

using ::testing::ElementsAre;

/// The series of one gauge, without its name.
std::vector<std::string> series_of(const report::FleetStatus& status, const std::string& gauge) {
    const std::string name = "fleetvet_" + gauge;
    std::vector<std::string> series;
    for (const std::string& line : split(report::format_prometheus(status), '\n')) {
        if (line.starts_with(name + '{') || line.starts_with(name + ' '))
            series.push_back(line.substr(name.size()));
    }
    return series;
}

NodeVerdict flagged_in(const std::string& name, Verdict verdict, const std::vector<std::string>& benchmarks) {
    NodeVerdict node{name, "c", verdict};
    for (const std::string& benchmark : benchmarks)
        node.findings.push_back({.severity = verdict, .benchmark = benchmark});
    return node;
}

TEST(Gauges, ASharedFaultExplainsOnlyNodesThatHaveNoFaultOfTheirOwn) {
    report::FleetStatus status;
    status.judgement.nodes = {flagged_in("n1", Verdict::inconclusive, {"disk"}),
                              flagged_in("n2", Verdict::inconclusive, {"disk", "gemm"}),
                              flagged_in("n3", Verdict::defective, {"disk"}),
                              flagged_in("n4", Verdict::defective, {"burn"}),
                              flagged_in("n5", Verdict::defective, {"burn", "copy"}),
                              flagged_in("n6", Verdict::inconclusive, {"gemm"})};
    status.judgement.nodes[3].explained = true;
    using Kind = FleetFinding::Kind;
    status.judgement.findings = {
        {.kind = Kind::storage,
         .benchmark = "disk",
         .nodes = {"n1", "n2", "n3"},
         .part = "/data",
         .severity = Verdict::suspect},
        {.kind = Kind::rack, .benchmark = "burn", .nodes = {"n4", "n5"}, .rack = "r1"},
        {.kind = Kind::version, .benchmark = "burn", .nodes = {"n4"}},
        {.kind = Kind::rollout, .benchmark = "gemm", .nodes = {"n6"}}};
    EXPECT_THAT(series_of(status, "node_explained"),
                ElementsAre(R"({node="n1",kind="storage",part="/data"} 1)",
                            R"({node="n4",kind="rack",part="r1"} 1)"));
}

TEST(Gauges, WhatIsFoundTwiceIsOneSeries) {
    report::FleetStatus status;
    status.judgement.nodes = {flagged_in("n1", Verdict::defective, {"a", "b"})};
    for (Finding& finding : status.judgement.nodes[0].findings) finding.marks_part = true;
    status.waivers = {{"n1", "a", "gpu0", 0.1, Time(std::chrono::seconds{90})},
                      {"n1", "a", "gpu1", 0.1, Time(std::chrono::seconds{60})},
                      {"not-shown", "a"}};
    status.faults = {{"failed", "n1", "a hold"}, {"failed", "n1", "a release"}, {"engine"}};
    EXPECT_EQ(series_of(status, "node_problem").size(), 1);
    EXPECT_EQ(series_of(status, "node_marked_part").size(), 1);
    EXPECT_THAT(series_of(status, "node_waiver_end_timestamp_seconds"),
                ElementsAre(R"({node="n1",benchmark="a"} 60)"));
    EXPECT_THAT(series_of(status, "node_action_failed"), ElementsAre(R"({node="n1"} 1)"));
    EXPECT_THAT(series_of(status, "engine_down"), ElementsAre(" 1"));
    EXPECT_THAT(series_of(status, "night_failed"), ElementsAre(" 0"));
}

}  // namespace
}  // namespace fleetvet
