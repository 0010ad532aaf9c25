#include <gmock/gmock.h>

#include <csignal>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "fleet/nightly/nightly.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/nights.hpp"
#include "tests/fleet/acceptance/replayed_delivery.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Replay = testing::ReplayedDelivery::Run;

class Accepting : public ::testing::Test {
protected:
    /// "certified | not certified | rejected", as host lists.
    std::string accept(std::size_t rounds) {
        outcome = delivery.accept(store, rounds);
        const auto list = [&](Disposition which) { return compress_hostlist(outcome.names_of(which)); };
        return list(Disposition::certified) + " | " + list(Disposition::untested) + " | " +
               list(Disposition::rejected);
    }

    void require(double limit, const std::string& benchmark = "gemm", const std::string& metric = "rate",
                 const std::string& model = "*") {
        const std::string line = "spec.yaml:" + std::to_string(delivery.job.spec.size() + 2);
        delivery.job.spec.push_back({model, benchmark, metric, "TFLOP/s", limit, "the order", false, line});
    }

    [[nodiscard]] const DeliveredNode& node(std::size_t number) const { return outcome.nodes.at(number - 1); }

    [[nodiscard]] std::vector<FleetFinding> faults() const {
        std::vector<FleetFinding> all = outcome.judgement.findings;
        std::erase_if(all, [](const FleetFinding& one) { return one.severity == Verdict::healthy; });
        return all;
    }

    fleet::NightReport night_of(const std::string& nodes) {
        fleet::FleetView view(store, {.is_of_fleet = true});
        fleet::NightJudge judge(view);
        fleet::NightlyJob job{delivery.job.run_spec};
        job.run_spec.nodes = expand_hostlist(nodes);
        return run_night(judge, delivery, job);
    }

    testing::Scratch files;
    history::Store store{files.path("fleet.db"), history::Store::IfMissing::create};
    testing::ReplayedDelivery delivery{8, 4};
    Acceptance outcome;
};

TEST_F(Accepting, ASoundDeliveryIsCertifiedWithItsPartsAndItsTimeUnderLoad) {
    require(650);
    EXPECT_EQ(accept(3), "n[1-8] |  | ");
    EXPECT_EQ(outcome.judgement.overall(), Verdict::healthy);
    EXPECT_TRUE(outcome.is_synthetic);
    EXPECT_EQ(node(1).load, 3 * 2 * std::chrono::minutes{10});
    EXPECT_EQ(node(1).parts.at(3).serial, "Sn13");
    ASSERT_EQ(node(1).results.size(), 2);
    EXPECT_EQ(node(1).results[0].limit, 650);
    EXPECT_NEAR(node(1).results[0].median, 700, 15);
    EXPECT_TRUE(outcome.not_tested.contains(
        "gpu-health, gpu-xid, node-health, rdma-health: there was no such part to read"));
    EXPECT_TRUE(outcome.not_tested.contains("the network: the nodes are replayed"));
}

TEST_F(Accepting, AHardFailureInOneRoundRejectsThoughAllLaterOnesAreClean) {
    delivery.alter = [](Replay& run) {
        if (run.node == "n3" && run.round == 2 && run.benchmark == "burn") run.end_with(Outcome::failed, 1);
    };
    EXPECT_EQ(accept(6), "n[1-2,4-8] |  | n3");
    EXPECT_EQ(node(3).reason, "gpu1 burn rate failed (in round 2)");
    EXPECT_EQ(outcome.judgement.nodes[2].problems.at(0).parts.at(0).serial, "Sn31");
}

TEST_F(Accepting, AFailureThatMostNodesShareRejectsThemAndPointsAtTheTest) {
    delivery.alter = [](Replay& run) {
        if (run.node < "n7" && run.round == 1 && run.benchmark == "gemm") run.end_with(Outcome::failed, 0);
    };
    EXPECT_EQ(accept(2), "n[7-8] |  | n[1-6]");
    EXPECT_THAT(outcome.judgement.findings.back().message, HasSubstr("rule out the test"));
}

TEST_F(Accepting, AFailureIsRememberedThoughTheRunAfterAnInterruptionIsClean) {
    delivery.alter = [](Replay& run) {
        if (run.node != "n3" || run.round != 2 || run.benchmark != "gemm" || run.attempt > 1) return;
        run.end_with(Outcome::failed, 1);
        std::raise(SIGINT);
    };
    EXPECT_EQ(accept(3), " | n[1-2,4-8] | n3");
    EXPECT_TRUE(outcome.interrupted);
    EXPECT_EQ(accept(3), "n[1-2,4-8] |  | n3");
    EXPECT_TRUE(outcome.resumed);
    EXPECT_EQ(node(3).reason, "gpu1 gemm rate failed (in round 2)");
    EXPECT_EQ(node(1).load, 3 * 2 * std::chrono::minutes{10});
}

TEST_F(Accepting, SlownessRejectsOnlyIfItRecursOrIsThereAtTheEnd) {
    const std::map<std::string, std::set<std::size_t>> slow_rounds{
        {"n1", {7}},          {"n2", {5, 20}},        {"n3", {31}},
        {"n4", {10, 11, 12}}, {"n5", {2, 9, 16, 23}}, {"n6", {3, 14, 25}}};
    delivery.alter = [&](Replay& run) {
        if (run.benchmark == "gemm" && slow_rounds.contains(run.node) &&
            slow_rounds.at(run.node).contains(run.round))
            run.scale(0.7, 2);
    };
    EXPECT_EQ(accept(31), "n[1-2,6-8] |  | n[3-5]");
    EXPECT_THAT(node(1).remarks,
                ::testing::Contains(AllOf(HasSubstr("gpu2 gemm rate"), HasSubstr("(in round 7)"))));
    EXPECT_EQ(node(1).whole_rounds, 30);
}

TEST_F(Accepting, SlownessThatWandersOverTheDevicesIsNotCertified) {
    delivery.alter = [](Replay& run) {
        if (run.node == "n1" && run.benchmark == "gemm" && run.round < 5) run.scale(0.7, run.round - 1);
    };
    EXPECT_EQ(accept(6), "n[2-8] | n1 | ");
    EXPECT_THAT(node(1).reason, HasSubstr("passed only 2 of the 6 rounds"));
}

TEST_F(Accepting, ThePhasesThatARejectedNodeNeverReachedAreListedAsNotTested) {
    delivery.alter = [](Replay& run) { run.scale(run.node == "n2" ? 0.7 : 1, 0); };
    EXPECT_EQ(accept(2), "n[1,3-8] |  | n2");
    EXPECT_THAT(outcome.not_tested["burn: no round came so far"], ElementsAre("n2"));
}

TEST_F(Accepting, AHangIsARemarkOnceAndRejectsWhenItComesAgain) {
    delivery.alter = [](Replay& run) {
        const bool hangs = (run.node == "n1" && run.round == 2) || (run.node == "n2" && run.round % 2 == 1);
        if (run.benchmark == "gemm" && ((hangs && run.attempt == 1) || (run.node == "n3" && run.round == 1)))
            run.end_with(Outcome::timeout, 0);
    };
    EXPECT_EQ(accept(3), "n[1,4-8] |  | n[2-3]");
    EXPECT_THAT(node(1).remarks, ElementsAre("gpu0 gemm rate timed out (in round 2)"));
}

TEST_F(Accepting, WhatANodeMissesInOneRoundLeavesItUncertifiedButNotRejected) {
    delivery.alter = [](Replay& run) {
        if (run.round != 2 || run.benchmark != "burn") return;
        run.is_cut_off = run.node == "n1";
        if (run.node == "n2") run.end_with(Outcome::busy, 0);
        if (run.node == "n3") run.records.clear();
        if (run.node == "n4") run.records.pop_back();
        if (run.node == "n5") run.end_with(Outcome::unsupported, 1);
    };
    EXPECT_EQ(accept(6), "n[6-8] | n[1-5] | ");
    EXPECT_EQ(outcome.judgement.overall(), Verdict::inconclusive);
    EXPECT_THAT(node(1).reason, AllOf(HasSubstr("cut off"), HasSubstr("(in round 2)")));
    EXPECT_EQ(node(3).reason, "burn gave no result (in round 2)");
}

TEST_F(Accepting, APartThatCameInHalfWayIsNotCertified) {
    delivery.alter = [](Replay& run) {
        if (run.node == "n2" && run.round > 1) run.records[0].device_id = "GPU-new";
    };
    EXPECT_EQ(accept(2), "n[1,3-8] | n2 | ");
    EXPECT_THAT(node(2).reason, HasSubstr("GPU-n2-0, then GPU-new"));
}

TEST_F(Accepting, ItEndsOnceNothingCanBeMeasured) {
    delivery.alter = [](Replay& run) { run.is_cut_off = run.round > 1; };
    EXPECT_EQ(accept(50), " | n[1-8] | ");
    EXPECT_EQ(outcome.rounds, 2);
}

TEST_F(Accepting, ADeliveryBelowTheSpecIsOneFindingAndANodeThatIsWorseStillHasItsOwn) {
    require(800, "*");
    delivery.job.assessment.references = {{"*", "burn", "rate", "TFLOP/s", 1100, "a data sheet"}};
    delivery.alter = [](Replay& run) { run.scale(run.node == "n4" ? 0.6 : 1, 0); };
    EXPECT_EQ(accept(2), " |  | n[1-8]");
    ASSERT_EQ(faults().size(), 1);
    EXPECT_THAT(faults()[0].metrics, ElementsAre("burn/rate", "gemm/rate"));
    for (const NodeVerdict& one : outcome.judgement.nodes)
        EXPECT_EQ(one.findings.empty(), one.node != "n4") << one.node;
}

TEST_F(Accepting, ADeliveryFarBelowItsModelFailsWithNoSpecWhateverItsSize) {
    delivery.job.assessment.references = {{"*", "gemm", "rate", "TFLOP/s", 1100, "a data sheet"}};
    EXPECT_EQ(accept(1), " |  | n[1-8]");
    EXPECT_EQ(faults().size(), 1);
    delivery.job.run_spec.nodes = {"n1", "n2"};
    EXPECT_EQ(accept(1), " |  | n[1-2]");
    EXPECT_EQ(faults().size(), 1);
}

TEST_F(Accepting, TheSoundNodesOfADeliveryFarBelowItsModelAreCertified) {
    delivery.job.assessment.references = {{"*", "gemm", "rate", "TFLOP/s", 700, "a data sheet"}};
    delivery.alter = [](Replay& run) { run.scale(run.node < "n7" ? 0.6 : 1); };
    EXPECT_EQ(accept(2), "n[7-8] |  | n[1-6]");
    EXPECT_EQ(faults().size(), 1);
}

TEST_F(Accepting, ADeliveryThatSlowsDownEarlyAndStaysSlowIsOneFinding) {
    delivery.alter = [](Replay& run) { run.scale(run.round > 2 ? 0.85 : 1); };
    EXPECT_EQ(accept(40), " | n[1-8] | ");
    ASSERT_EQ(faults().size(), 1);
    EXPECT_NEAR(faults()[0].deviation.value_or(0), -0.15, 0.01);
    EXPECT_EQ(outcome.judgement.overall(), Verdict::defective);
}

TEST_F(Accepting, AFallThatTheRoundsFindIsOneFindingAndNotToBeLearned) {
    delivery.alter = [](Replay& run) { run.scale(run.round > 3 ? 0.8 : 1); };
    EXPECT_EQ(accept(5), " | n[1-8] | ");
    ASSERT_EQ(faults().size(), 1);
    EXPECT_THAT(faults()[0].message, ::testing::Not(HasSubstr("learn")));
    EXPECT_EQ(node(1).reason, "its cohort slowed down during the burn-in, as on " + faults()[0].benchmark);
}

TEST_F(Accepting, ADeliveryThatIsFasterOnlyWhileColdIsCertified) {
    delivery.alter = [](Replay& run) { run.scale(run.round == 1 ? 1.07 : 1); };
    EXPECT_EQ(accept(12), "n[1-8] |  | ");
}

TEST_F(Accepting, SlowNodesAreNotCertifiedForBeingTheMajorityOrTooFew) {
    delivery.alter = [](Replay& run) { run.scale(run.node < "n6" ? 0.83 : 1); };
    EXPECT_EQ(accept(2), "n[6-8] | n[1-5] | ");
    EXPECT_EQ(std::ranges::count(outcome.judgement.findings, FleetFinding::Kind::split, &FleetFinding::kind),
              1);
    delivery.job.run_spec.nodes = {"n4", "n5", "n6"};
    EXPECT_EQ(accept(2), "n6 | n[4-5] | ");
    delivery.job.run_spec.nodes = expand_hostlist("n[3-8]");
    EXPECT_EQ(accept(2), "n[6-8] | n[3-5] | ");
}

TEST_F(Accepting, TheSpecAddsToTheFloorsAndLowersNone) {
    delivery.job.assessment.floors = {{"*", "gemm", "rate", "TFLOP/s", 800, "a floor"},
                                      {"*", "burn", "rate", "TFLOP/s", 100, "a floor"}};
    require(100, "gemm");
    require(800, "burn");
    EXPECT_EQ(accept(1), " |  | n[1-8]");
    EXPECT_THAT(faults().at(0).metrics, ElementsAre("burn/rate", "gemm/rate"));
}

TEST_F(Accepting, AMedianBelowTheSpecRejectsThoughEachRoundEndsWell) {
    require(650, "burn");
    delivery.alter = [](Replay& run) {
        run.scale(
            run.node == "n2" && run.benchmark == "burn" && (run.attempt == 1 || run.round == 3) ? 0.9 : 1, 0);
    };
    EXPECT_EQ(accept(5), "n[1,3-8] |  | n2");
    EXPECT_THAT(node(2).reason, HasSubstr("in the median of 10 runs"));
}

TEST_F(Accepting, ALineThatChecksNothingIsAnErrorAsSoonAsThatShows) {
    std::size_t runs = 0;
    delivery.alter = [&](Replay&) { ++runs; };
    require(650);
    require(660);
    require(650, "gem");
    EXPECT_THAT([&] { accept(9); },
                ThrowsMessage<Error>(AllOf(HasSubstr("spec.yaml:3: "), HasSubstr("spec.yaml:4: "),
                                           HasSubstr("did you mean 'gemm'"))));
    EXPECT_EQ(runs, 0);

    delivery.job.spec.resize(1);
    require(650, "burn", "rat");
    EXPECT_THAT([&] { accept(2); },
                ThrowsMessage<Error>(AllOf(HasSubstr("spec.yaml:3: "), HasSubstr("'rate', not 'rat'"))));
    EXPECT_EQ(runs, 8 * 2);
    delivery.job.spec[1].metric = "rate";
    EXPECT_EQ(accept(2), "n[1-8] |  | ");
    EXPECT_EQ(runs, 2 * 8 * 2);
}

TEST_F(Accepting, ANodeOfAModelThatTheSpecLacksIsNotCertified) {
    require(650, "gemm", "rate", "Synthetic*");
    require(650, "gemm", "rate", "Second");
    delivery.alter = [](Replay& run) {
        for (Record& record : run.records)
            record.model = run.node == "n1" ? "Wrong" : run.node == "n2" ? "Second" : record.model;
    };
    EXPECT_EQ(accept(1), "n[2-8] | n1 | ");
    EXPECT_THAT(node(1).reason, HasSubstr("was not measured, though the spec has it at spec.yaml:2"));
}

TEST_F(Accepting, ASecondAcceptanceStartsCleanButForAMarkedPart) {
    delivery.alter = [](Replay& run) {
        if (run.benchmark != "burn") return;
        if (run.node == "n1") run.end_with(Outcome::failed, 0);
        if (run.node == "n2") run.end_with(Outcome::failed, 0, FaultKind::corruption);
    };
    EXPECT_EQ(accept(1), "n[3-8] |  | n[1-2]");
    delivery.alter = [](Replay& run) { run.scale(0.9); };
    const agent::SuiteEntry burn = delivery.job.run_spec.suite.entries.back();
    delivery.job.run_spec.suite.entries.pop_back();
    delivery.job.run_spec.suite.name = "shorter";
    EXPECT_EQ(accept(1), "n[3-8] | n1 | n2");
    delivery.job.run_spec.suite.entries.push_back(burn);
    EXPECT_EQ(accept(2), "n[1,3-8] |  | n2");
    EXPECT_FALSE(outcome.resumed);
    EXPECT_THAT(node(1).remarks, ::testing::Contains(HasSubstr("acceptance 1, gpu0 burn rate failed")));
    EXPECT_THAT(node(3).remarks, ::testing::IsEmpty());
}

TEST_F(Accepting, TheFleetAndTheDeliveryInOneStoreSetNoStandardForEachOther) {
    delivery.alter = [](Replay& run) { run.scale(run.node > "n3" ? 0.7 : 1); };
    const fleet::NightReport first = night_of("n[1-3]");
    pin_criteria(store, 1);
    delivery.job.run_spec.nodes = expand_hostlist("n[4-8]");
    EXPECT_EQ(accept(2), "n[4-8] |  | ");
    EXPECT_EQ(list_criteria(store).size(), 1);
    EXPECT_EQ(last_night(store)->id, first.night);
    EXPECT_EQ(last_fleet_night(store, history::Nights::finished)->id, first.night);

    pin_criteria(store, std::nullopt);
    const fleet::NightReport second = night_of("n[1-3]");
    EXPECT_EQ(second.overall(), Verdict::healthy);
    EXPECT_THAT(second.judgement.retired, ::testing::IsEmpty());
    EXPECT_EQ(newest_criteria(store).metrics.at(0).nodes, 3);
    EXPECT_EQ(night_of("n[1-4]").judgement.nodes.at(3).verdict, Verdict::defective);
}

}  // namespace
}  // namespace fleetvet
