#include "fleet/repair/repair_plan.hpp"

#include <gtest/gtest.h>

namespace fleetvet::fleet {
namespace {

class RepairLadder : public ::testing::Test {
protected:
    using Ending = Repair::State;

    void made(Action action, Ending state) {
        so_far.push_back({.action = action, .state = state, .evidence = diagnosis.evidence, .began = now});
    }

    void fails_again() { diagnosis.evidence += std::chrono::seconds{1}; }

    [[nodiscard]] std::string next(const std::optional<std::string>& flapping = std::nullopt) const {
        const std::optional<Repair> step = next_repair("n1", diagnosis, so_far, flapping, settings, now);
        return step ? step->describe() : "nothing";
    }

    Time now = parse_time("2026-01-01T00:00:00Z");
    RepairSettings settings{.steps = {{Action::reset_gpu, {}}, {Action::reboot, {}}}, .ticket = {"ticket"}};
    Diagnosis diagnosis{
        .verdict = Verdict::defective, .faults = {{Action::reset_gpu, "hung", {{"gpu1"}}}}, .evidence = now};
    std::vector<Repair> so_far;
};

TEST_F(RepairLadder, AResultFromBeforeAStepCallsForNoOtherAndADayOfDoubtForATicket) {
    made(Action::reset_gpu, Ending::done);
    EXPECT_EQ(next(), "nothing");
    now += std::chrono::hours{24};
    EXPECT_EQ(next(), "ticket");
    fails_again();
    EXPECT_EQ(next(), "reboot for gpu1");
}

TEST_F(RepairLadder, OnlyTonightsResultShowsThatANodeIsInUse) {
    const NodeVerdict node{.node = "n1", .findings = {{.outcome = Outcome::busy, .time = now}}};
    EXPECT_TRUE(diagnosis_of(node, {now}).was_busy);
    EXPECT_FALSE(diagnosis_of(node, {now + std::chrono::hours{24}}).was_busy);
}

TEST_F(RepairLadder, AStepThatIsCutShortIsMadeOnceMore) {
    made(Action::reset_gpu, Ending::cut_short);
    EXPECT_EQ(next(), "reset-gpu of gpu1");
    made(Action::reset_gpu, Ending::cut_short);
    EXPECT_EQ(next(), "reboot for gpu1");
}

TEST_F(RepairLadder, ARebootStandsForTheResetsThatOtherGpusNeed) {
    diagnosis.faults.push_back({Action::reboot, "lost", {{"gpu2"}}});
    EXPECT_EQ(next(), "reboot for gpu2");
    made(Action::reboot, Ending::done);
    fails_again();
    EXPECT_EQ(next(), "ticket for gpu1 and gpu2");
}

TEST_F(RepairLadder, AMarkedPartStopsTheStepsOfItsWholeNodeButItsOwnReturn) {
    diagnosis.faults.push_back({Action::replace_part, "wrong", {{"gpu2"}}, true});
    EXPECT_EQ(next(), "ticket for gpu1 and gpu2");
    settings.steps[Action::replace_part] = {"return"};
    EXPECT_EQ(next(), "replace-part for gpu2");
}

TEST_F(RepairLadder, ANodeThatPassesGetsATicketOnlyIfItFlaps) {
    made(Action::reset_gpu, Ending::done);
    diagnosis = {.verdict = Verdict::healthy};
    EXPECT_EQ(next(), "nothing");
    EXPECT_EQ(next("it has been held 3 times"), "ticket");
}

TEST_F(RepairLadder, AStepThatIsPutOffForAWeekIsTriedOnceMoreAndThenReported) {
    made(Action::reset_gpu, Ending::deferred);
    now += std::chrono::days{6};
    diagnosis.was_put_off = true;
    EXPECT_EQ(next(), "nothing");
    now += std::chrono::days{1};
    EXPECT_EQ(next(), "ticket");
    diagnosis.was_put_off = false;
    EXPECT_EQ(next(), "reset-gpu of gpu1");
    diagnosis = {.verdict = Verdict::inconclusive};
    EXPECT_EQ(next(), "ticket");
    diagnosis = {.verdict = Verdict::healthy};
    EXPECT_EQ(next(), "nothing");
}

TEST(RepairTargets, AGpuIsFoundByItsUuidBeforeItsNumber) {
    Repair step{.targets = {{"gpu0", "GPU-b"}, {"gpu2"}}};
    fill_targets(step,
                 {{"gpu0", "GPU-a", "", "0a"}, {"gpu1", "GPU-b", "", "0b"}, {"gpu2", "GPU-c", "", "0c"}});
    EXPECT_EQ(step.targets[0].describe(), "gpu0 (GPU-b, 0b)");
    EXPECT_EQ(step.targets[1].describe(), "gpu2 (GPU-c, 0c)");
}

}  // namespace
}  // namespace fleetvet::fleet
