// The decisions of a night: which nodes, what each does next, and who is held.

#include <gmock/gmock.h>

#include "fleet/dispatch/next_task.hpp"
#include "fleet/quarantine/quarantine_plan.hpp"
#include "formats/topology/ansible_inventory.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = QuarantineAction::Kind;
using Names = std::vector<std::string>;
using Purpose = Task::Purpose;

const Time now = parse_time("2026-03-10T04:00:00Z");

Finding slow(const std::string& benchmark, bool confirmed, Verdict severity = Verdict::defective) {
    return {.severity = severity,
            .benchmark = benchmark,
            .time = now - 1h,
            .confirmed = confirmed,
            .message = benchmark + " is slow"};
}

Finding ended(const std::string& benchmark, Outcome outcome, Verdict severity) {
    return {.severity = severity,
            .symptom = Symptom::outcome,
            .benchmark = benchmark,
            .outcome = outcome,
            .time = now - 1h};
}

Task done(Purpose purpose, const Names& names) {
    return {.purpose = purpose, .benchmarks = names, .measured = names, .state = Task::State::done};
}

class NextTask : public ::testing::Test {
protected:
    [[nodiscard]] std::optional<Task> after(std::vector<Finding> findings,
                                            bool others_pending = false) const {
        return fleet::next_task({{"a", "b"}, {"c"}}, tasks, {.node = "n1", .findings = std::move(findings)},
                                others_pending);
    }

    std::vector<Task> tasks{done(Purpose::phase, {"a", "b"})};
};

TEST_F(NextTask, AHealthyNodeGoesThroughItsPhasesAndStops) {
    EXPECT_THAT(after({})->benchmarks, ElementsAre("c"));
    tasks.push_back(done(Purpose::phase, {"c"}));
    EXPECT_FALSE(after({}));
}

TEST_F(NextTask, AResumedNightMeasuresAHeldNodeAgainBeforeItIsFreedThoughItHasDrift) {
    const NodeVerdict drifted{.node = "n1",
                              .verdict = Verdict::suspect,
                              .findings = {{.severity = Verdict::suspect, .symptom = Symptom::drift}}};
    const std::optional<Task> task = fleet::renewal_task(tasks, 1, drifted, true);
    ASSERT_TRUE(task);
    EXPECT_THAT(task->benchmarks, ElementsAre("a", "b"));
}

TEST_F(NextTask, OnlyWhatWasFlaggedIsRerunEvenIfAnEarlierNightAgrees) {
    const auto task = after({slow("b", true)});
    EXPECT_EQ(task->purpose, Purpose::rerun);
    EXPECT_THAT(task->benchmarks, ElementsAre("b"));
}

TEST_F(NextTask, AConfirmedDefectDropsTheNodeAndASuspectGoesOn) {
    tasks.push_back(done(Purpose::rerun, {"b"}));
    EXPECT_FALSE(after({slow("b", true)}));
    EXPECT_THAT(after({slow("b", true, Verdict::suspect)})->benchmarks, ElementsAre("c"));
}

TEST_F(NextTask, ADefectThatOnlyTheRerunShowedGetsOneMore) {
    tasks.push_back(done(Purpose::rerun, {"b"}));
    EXPECT_EQ(after({slow("b", false)})->purpose, Purpose::rerun);
    tasks.push_back(done(Purpose::rerun, {"b"}));
    EXPECT_EQ(after({slow("b", false)})->purpose, Purpose::phase);
}

TEST_F(NextTask, AHardFailureNeedsNoRerunAndATimeoutGetsOne) {
    EXPECT_FALSE(after({ended("a", Outcome::failed, Verdict::defective)}));
    EXPECT_THAT(after({ended("a", Outcome::timeout, Verdict::inconclusive)})->benchmarks, ElementsAre("a"));
}

TEST_F(NextTask, AnOldDefectInALaterPhaseIsRetestedThere) {
    EXPECT_THAT(after({slow("c", true)})->benchmarks, ElementsAre("c"));
}

TEST_F(NextTask, AHealthCounterIsRerunUnderTheSameLoad) {
    tasks = {done(Purpose::phase, {"a", "b", "gpu-health"})};
    EXPECT_THAT(after({slow("gpu-health", false, Verdict::suspect)})->benchmarks,
                ElementsAre("a", "b", "gpu-health"));
}

TEST_F(NextTask, ALoneNodeTakesThreeMoreRunsOnceNoFleetCanCome) {
    tasks.push_back(done(Purpose::phase, {"c"}));
    const Finding alone{.severity = Verdict::inconclusive,
                        .symptom = Symptom::uncompared,
                        .against = Against::history,
                        .benchmark = "a"};
    EXPECT_FALSE(after({alone}, true));
    for (int run = 0; run < 3; ++run) {
        ASSERT_EQ(after({alone})->purpose, Purpose::baseline);
        tasks.push_back(done(Purpose::baseline, {"a"}));
    }
    EXPECT_FALSE(after({alone}));
}

TEST_F(NextTask, ANodeThatWasLostIsLeftAlone) {
    tasks[0].state = Task::State::failed;
    EXPECT_FALSE(after({slow("a", false)}));
}

TEST(Phases, FollowTheirNumbersAndNotTheSuitesOrder) {
    const agent::Suite suite{
        .entries = {{.name = "late", .command = {"x"}, .phase = 5}, {.name = "early", .command = {"x"}}}};
    EXPECT_EQ(fleet::phases_of(suite, {"late", "early"}), (fleet::Phases{{"early"}, {"late"}}));
    EXPECT_THAT(fleet::phases_of(suite, {})[1], ::testing::IsSupersetOf({"late", "gpu-health", "gpu-xid"}));
}

class QuarantinePlan : public ::testing::Test {
protected:
    void add(const std::string& node, std::vector<Finding> findings) {
        const Verdict verdict = findings.empty() ? Verdict::healthy : findings[0].severity;
        judgement.nodes.push_back({node, "", verdict, std::move(findings)});
        tonight.measured[node] = {"a"};
        tonight.completed.insert(node);
    }

    void hold(const std::string& node, Time since) {
        state.ours[node] = {node, "slurm", since};
        state.log.push_back({.node = node, .kind = Kind::hold, .time = since});
    }

    [[nodiscard]] std::vector<Kind> kinds() const {
        std::vector<Kind> all;
        for (const QuarantineAction& action : plan_quarantine(judgement, tonight, state, {}))
            all.push_back(action.kind);
        return all;
    }

    Judgement judgement{7};
    fleet::RunEvidence tonight{now - 2h};
    fleet::QuarantineState state{now, 1000};
};

TEST_F(QuarantinePlan, HoldsOnlyConfirmedDefectsAndHardFailures) {
    add("unconfirmed", {slow("a", false)});
    add("suspect", {slow("a", true, Verdict::suspect)});
    add("busy", {ended("a", Outcome::busy, Verdict::inconclusive)});
    add("confirmed", {slow("a", true)});
    add("failed", {ended("a", Outcome::failed, Verdict::defective)});
    const auto actions = plan_quarantine(judgement, tonight, state, {});
    ASSERT_EQ(actions.size(), 2);
    EXPECT_EQ(actions[0].reason, "fleetvet: a is slow");
    EXPECT_EQ(actions[0].evidence, "a is slow; criteria version 7");
    EXPECT_EQ(actions[1].node, "failed");
}

TEST_F(QuarantinePlan, AVerdictOfAnEarlierNightHoldsNobody) {
    add("not-run", {slow("b", true)});
    add("found-busy", {slow("a", true)});
    judgement.nodes[1].findings[0].time = now - 24h;
    EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(QuarantinePlan, EveryDefectiveNodeIsHeldOrHasAReason) {
    add("confirmed", {slow("a", true)});
    add("held", {slow("b", true)});
    add("not-run", {slow("b", true)});
    add("suspect", {slow("a", true, Verdict::suspect)});
    add("unconfirmed", {slow("a", false)});
    hold("held", now - 72h);
    Names reasons;
    for (const QuarantineAction& one :
         spared_nodes(judgement, tonight, plan_quarantine(judgement, tonight, state, {}), state.ours))
        reasons.push_back(one.node + ": " + one.reason);
    EXPECT_THAT(reasons, ElementsAre(HasSubstr("not-run: its defect in b is from an earlier result"),
                                     "unconfirmed: no second run has confirmed the defect in a"));
}

TEST_F(QuarantinePlan, AnotherPersonsHoldIsNeitherOverwrittenNorLifted) {
    add("bad", {slow("a", true)});
    add("good", {});
    state.others = {{"bad", "new fans"}, {"good", "new fans"}};
    EXPECT_THAT(kinds(), ElementsAre(Kind::leave));
}

TEST_F(QuarantinePlan, TheBreakerCountsTheLastDaysHoldsAndStillReleases) {
    for (int i = 0; i < 8; ++i) hold("old" + std::to_string(i), now - 20h);
    add("old0", {});
    add("new1", {slow("a", true)});
    add("new2", {slow("a", true)});
    EXPECT_THAT(kinds(), ElementsAre(Kind::release, Kind::hold, Kind::hold));
    add("new3", {slow("a", true)});
    EXPECT_THAT(kinds(), ElementsAre(Kind::release, Kind::blocked, Kind::blocked, Kind::blocked));
}

TEST_F(QuarantinePlan, TheBreakerCountsTheShareThatWouldBeHeld) {
    state.fleet_size = 40;  // 5% is 2 nodes
    hold("old", now - 72h);
    add("new1", {slow("a", true)});
    add("new2", {slow("a", true)});
    EXPECT_THAT(kinds(), ElementsAre(Kind::blocked, Kind::blocked));
    add("old", {});
    EXPECT_THAT(kinds(), ElementsAre(Kind::release, Kind::hold, Kind::hold));
}

TEST_F(QuarantinePlan, ReleaseTakesAWholeHealthyRetestThatCameAfterTheHold) {
    for (const char* node : {"suspect", "cut-off"}) hold(node, now - 72h);
    hold("held-since", now - 1h);
    add("suspect", {slow("a", true, Verdict::suspect)});
    add("cut-off", {});
    add("held-since", {});
    tonight.completed.erase("cut-off");
    EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(QuarantinePlan, ANodeThatFlapsStaysOutHoweverLongItWaits) {
    add("n", {});
    hold("n", now - std::chrono::days{110});
    hold("n", now - std::chrono::days{100});
    EXPECT_THAT(kinds(), ElementsAre(Kind::release));
    hold("n", now - std::chrono::days{90});
    EXPECT_THAT(kinds(), ElementsAre(Kind::leave));
}

TEST_F(QuarantinePlan, AReasonIsOneShortPrintableLine) {
    add("n", {slow("a", true)});
    judgement.nodes[0].findings[0].message = "two\nlines " + std::string(300, 'x');
    EXPECT_EQ(plan_quarantine(judgement, tonight, state, {})[0].reason,
              "fleetvet: two\\x0alines " + std::string(190, 'x') + "...");
}

TEST(AnsibleInventory, IniGivesGroupsWithTheirChildrenAndRanges) {
    const std::string text =
        "login:2222\r\n; a comment\n[a100]\ngpu[08:10] ansible_user=me\n[h100] # new\nh[a:b]\ngpu08\n"
        "[gpus:children]\na100\nh100\ngpus\n[gpus:vars]\nx=1\n";
    EXPECT_THAT(formats::read_ansible_inventory(text, "f", ""),
                ElementsAre("login", "gpu08", "gpu09", "gpu10", "ha", "hb"));
    EXPECT_THAT(formats::read_ansible_inventory(text, "f", "gpus"),
                ElementsAre("gpu08", "gpu09", "gpu10", "ha", "hb"));
    EXPECT_THAT(formats::read_ansible_inventory(text, "f", "h100"), ElementsAre("ha", "hb", "gpu08"));
    EXPECT_THAT(testing::error_of([&] { (void)formats::read_ansible_inventory(text, "f", "gpu"); }),
                HasSubstr("did you mean 'gpus'"));
}

TEST(AnsibleInventory, YamlGivesTheSame) {
    const std::string text =
        "all:\n  hosts:\n    login:\n  children:\n    gpus:\n      hosts:\n        gpu[1:5:2]: {a: 1}\n";
    EXPECT_THAT(formats::read_ansible_inventory(text, "f", "all"),
                ElementsAre("login", "gpu1", "gpu3", "gpu5"));
    EXPECT_THAT(formats::read_ansible_inventory(text, "f", "gpus"), ElementsAre("gpu1", "gpu3", "gpu5"));
}

TEST(AnsibleInventory, ABadRangeNamesItsLine) {
    EXPECT_THAT(
        testing::error_of([] { (void)formats::read_ansible_inventory("[g]\ngpu[01-16]\n", "hosts", ""); }),
        HasSubstr("hosts:2: [01-16] is not a range"));
}

}  // namespace
}  // namespace fleetvet
