// A node judged by a policy alone, and the store's side of holds.

#include "fleet/admission/admission.hpp"

#include <gmock/gmock.h>

#include "core/base/error.hpp"
#include "fleet/admission/policy_verdict.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "history/ledger/holds.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using Kind = QuarantineAction::Kind;

/// Two benchmarks on four GPUs, all of which differ a little from `rate`.
std::vector<Record> results_of(const std::string& node, double rate, Time time,
                               const std::string& cohort = "h100") {
    std::vector<Record> records;
    for (const char* benchmark : {"copy", "gemm"}) {
        for (int gpu = 0; gpu < 4; ++gpu) {
            const double value = rate * (1 + 0.001 * ((node.back() + gpu * 3) % 5));
            records.push_back(
                {node, time, benchmark, "m", fmt::format("gpu{}", gpu), "", Better::higher, {value}, cohort});
        }
    }
    return records;
}

class Admitting : public ::testing::Test {
protected:
    Admitting() {
        for (int i = 0; i < 10; ++i) add_records(store, results_of(fmt::format("n{}", i), 100, yesterday));
        (void)fleet::FleetView(store, {}).learn();
    }

    /// As a node reads it.
    fleet::Policy policy() {
        const fleet::JudgeOptions assessment{
            .settings = {.alpha = 0.9, .directions = {{"x/*", Better::lower}}},
            .floors = {{"*", "b", "m", "u", 5, "a data sheet"}}};
        return fleet::parse_policy(policy_to_json(make_policy(store, assessment, agent::load_suite("full"),
                                                              agent::load_suite("quick"))),
                                   "policy");
    }

    NodeVerdict verdict_on(const std::vector<Record>& records) {
        return judge_by_policy(policy(), records).nodes.at(0);
    }

    testing::Scratch files;
    history::Store store{files.path("db"), history::Store::IfMissing::create};
    Time now = platform::current_time();
    Time yesterday = now - 24h;
};

TEST_F(Admitting, APolicyCarriesSettingsFloorsSuitesAndNodes) {
    record_action(store, {"n3", Kind::hold, "fleetvet: slow", "", "command", now});
    const fleet::Policy read = policy();
    EXPECT_EQ(read.settings.alpha, 0.9);
    EXPECT_EQ(read.settings.directions.at(0).better, Better::lower);
    EXPECT_EQ(read.floors.at(0).source, "a data sheet");
    EXPECT_EQ(read.criteria.metrics.size(), 2);
    EXPECT_EQ(read.full.entries.size(), agent::load_suite("full").entries.size());
    EXPECT_EQ(read.routine.name, "quick");
    EXPECT_TRUE(read.nodes.at("n3").held);
    EXPECT_FALSE(read.nodes.at("n4").held);
}

TEST_F(Admitting, WhatIsNoUsablePolicyIsRefusedByCause) {
    const std::string good = policy_to_json(policy());
    const auto error = [](const std::string& text) {
        return testing::error_of([&] { (void)fleet::parse_policy(text, "p.json"); });
    };
    EXPECT_THAT(error(good.substr(0, good.size() / 2)), HasSubstr("cut short"));
    EXPECT_THAT(error("[1]"), HasSubstr("p.json is no policy"));
    EXPECT_THAT(error(R"({"format":"fleetvet-policy","version":2})"), HasSubstr("upgrade it"));
    EXPECT_THAT(error(R"({"format":"fleetvet-policy","version":1})"), HasSubstr("cannot be used"));
}

TEST_F(Admitting, ANodeThatIsSlowThroughoutIsNotTakenForAMovedFleet) {
    EXPECT_EQ(verdict_on(results_of("new", 100, now)).verdict, Verdict::healthy);
    const NodeVerdict slow = verdict_on(results_of("new", 80, now));
    EXPECT_EQ(slow.verdict, Verdict::defective);
    EXPECT_NEAR(*slow.findings.at(0).deviation, -0.2, 0.005);
}

TEST_F(Admitting, AMissingDeviceBenchmarkOrCohortIsInconclusive) {
    std::vector<Record> records = results_of("new", 100, now);
    records.pop_back();
    EXPECT_EQ(verdict_on(records).findings.at(0).message, "gemm m has 3 results where the cohort has 4");
    records.resize(4);
    records.push_back(
        {.node = "new", .time = now, .benchmark = "gemm", .cohort = "h100", .outcome = Outcome::unsupported});
    EXPECT_EQ(verdict_on(records).findings.at(0).message, "gemm gave no result, though the cohort has it");
    const NodeVerdict stranger = verdict_on(results_of("new", 100, now, "b200"));
    EXPECT_EQ(stranger.verdict, Verdict::inconclusive);
    EXPECT_THAT(stranger.findings.at(0).message, HasSubstr("no criteria for the cohort 'b200'"));
}

TEST_F(Admitting, ASpeedNeedsACriterionOrAFloorButHealthAndContextNeedNone) {
    const auto with = [&](const char* benchmark, const char* metric, const char* unit, Better better) {
        std::vector<Record> records = results_of("new", 100, now);
        for (const char* gpu : {"gpu0", "gpu1", "gpu2", "gpu3"})
            records.push_back({"new", now, benchmark, metric, gpu, unit, better, {16}, "h100"});
        return verdict_on(records).verdict;
    };
    EXPECT_EQ(with("gemm", "fp4", "TFLOP/s", Better::higher), Verdict::inconclusive);
    EXPECT_EQ(with("attention", "m", "", Better::higher), Verdict::inconclusive);
    EXPECT_EQ(with("b", "m", "u", Better::higher), Verdict::healthy);
    EXPECT_EQ(with("gpu-health", "nvlink_speed", "GB/s", Better::higher), Verdict::healthy);
    EXPECT_EQ(with("gemm", "temperature", "C", Better::unknown), Verdict::healthy);
}

TEST_F(Admitting, ABenchmarkMayGiveFewerMetricsOnlyIfItsSuiteAsksForOthers) {
    for (int i = 0; i < 10; ++i) {
        std::vector<Record> more = results_of(fmt::format("n{}", i), 100, yesterday);
        for (Record& record : more) record.metric = "second";
        add_records(store, more);
    }
    (void)fleet::FleetView(store, {}).learn();
    fleet::Policy rules = policy();
    rules.learned_from = {{"copy", "whole"}, {"gemm", "whole"}};
    const auto verdict_by = [&](const char* definition) {
        const SuiteVersion suite{"s", {{"copy", {"short"}}, {"gemm", {definition}}}};
        return judge_by_policy(rules, results_of("new", 100, now), suite).nodes.at(0);
    };
    EXPECT_EQ(verdict_by("whole").findings.at(0).message,
              "gemm left out results of second that are expected");
    EXPECT_EQ(verdict_by("short").verdict, Verdict::healthy);
}

TEST_F(Admitting, ANodeWithNoFleetIsHeldAgainstItsOwnPast) {
    for (int day = 2; day < 9; ++day)
        add_records(store, results_of("odd", 50 + 0.01 * (day % 3), now - day * 24h, "alone"));
    EXPECT_EQ(verdict_on(results_of("odd", 50, now, "alone")).verdict, Verdict::healthy);
    EXPECT_EQ(verdict_on(results_of("odd", 35, now, "alone")).findings.at(0).against, Against::history);
}

TEST_F(Admitting, AHoldThatTheEngineRefusesIsLoggedAndNotKept) {
    fleet::Quarantine quarantine(store, {true, "command"},
                                 {.commands = {{"sh", "-c", "echo no rights >&2; exit 1"}, {"true"}}});
    const Finding failure{
        .severity = Verdict::defective, .benchmark = "gemm", .outcome = Outcome::failed, .time = now};
    const auto actions =
        quarantine.apply({1, {{"n1", "h100", Verdict::defective, {failure}}}}, {now, {{"n1", {"gemm"}}}});
    ASSERT_EQ(actions.size(), 1);
    EXPECT_THAT(actions[0].reason, HasSubstr("no rights"));
    EXPECT_TRUE(current_holds(store).empty());
    ASSERT_EQ(audit_log(store).size(), 1);
    EXPECT_EQ(audit_log(store)[0].kind, Kind::failed);
}

TEST_F(Admitting, ReleaseByHandTakesAPassingRetestOrForce) {
    fleet::Quarantine quarantine(store, {true}, {.commands = {{"true"}, {"true"}}});
    for (const char* node : {"n1", "n2"})
        record_action(store, {node, Kind::hold, "fleetvet: slow", "", "command", now - 3h});
    EXPECT_THAT(quarantine.release("n1", {}, false).reason, HasSubstr("not been measured since"));
    add_records(store, results_of("n1", 70, now - 2h));
    EXPECT_THAT(quarantine.release("n1", {}, false).reason, HasSubstr("it is defective"));
    add_records(store, results_of("n1", 100, now - 1h));
    EXPECT_EQ(quarantine.release("n1", {}, false).kind, Kind::release);
    EXPECT_EQ(quarantine.release("n2", {}, true).kind, Kind::release);
    EXPECT_TRUE(current_holds(store).empty());
    EXPECT_THAT(testing::error_of([&] { quarantine.release("n3", {}, true); }),
                HasSubstr("not held by fleetvet"));
}

}  // namespace
}  // namespace fleetvet
