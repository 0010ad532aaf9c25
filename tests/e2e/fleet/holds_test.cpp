// What holds a node and what frees it, while suites, cohorts and engines change.

#include <fmt/core.h>

#include <csignal>

#include "platform/host.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Holds : public HoldingSite {
protected:
    /// After a sound night.
    void hold_n2() const {
        site(nightly());
        slow_down("n2");
        site(nightly());
        ASSERT_TRUE(is_held("n2"));
    }

    void rename_second() const {
        std::string suite = platform::read_file(files.path("whole.yaml"));
        files.write("whole.yaml", suite.replace(suite.find("name: second"), 12, "name: other"));
    }

    void kill_in_hold(const Arguments& night) const {
        files.write("hook", "rm \"$SITE/hook\"; touch \"$SITE/holding\"; exec sleep 60\n");
        Running killed = site.start(night);
        site.wait_for_file("holding");
        ::kill(killed.pid(), SIGKILL);
        killed.wait();
    }
};

TEST_F(Holds, ARenamedBenchmarkNeedsNoCureAndTheAuditSaysWhatStoodIn) {
    hold_n2();
    site.stage("n2", "");
    rename_second();
    EXPECT_EQ(site(nightly("n[1-7]")).status, 0);
    EXPECT_EQ(site({"judge"}).status, 0);
    EXPECT_FALSE(is_held("n2"));
    EXPECT_THAT(site({"status", "--audit", "--json"}).out, HasSubstr("second has left the suite"));
}

TEST_F(Holds, ASlowNodeIsNotFreedByANewNameThatOnlyItHasRun) {
    hold_n2();
    rename_second();
    site(nightly("n2"));
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Holds, AMetricThatVanishesFreesNoNodeAndPassesNoCheck) {
    const auto give_extra = [&](int node, int value) {
        site.stage(fmt::format("n{}", node),
                   fmt::format(R"(echo '{{"metric":"extra","better":"higher","values":[{}]}}')", value));
    };
    for (int node = 1; node <= 6; ++node) give_extra(node, node == 2 ? 500 : 1000);
    site(nightly());
    ASSERT_TRUE(is_held("n2"));
    for (const char* node : {"n1", "n2", "n3", "n4"}) site.stage(node, "");
    EXPECT_THAT(site(nightly("n[1-3]")).out, HasSubstr("3 inconclusive"));
    EXPECT_THAT(site(nightly()).out, HasSubstr("4 inconclusive, 2 healthy"));
    EXPECT_EQ(check("n1").status, 3);
    for (const char* node : {"n5", "n6"}) site.stage(node, "");
    EXPECT_THAT(site(nightly()).out, AllOf(HasSubstr("6 healthy"), HasSubstr("no longer gives extra")));
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Holds, ATestThatIsBrokenEverywhereMakesCheckCondemnNoNode) {
    site(nightly());
    for (const char* code : {"value=0", R"(echo '{"outcome":"failed"}'; exit)"}) {
        for (int node = 1; node <= 6; ++node) site.stage(fmt::format("n{}", node), code);
        EXPECT_EQ(site(nightly()).status, 3) << code;
        EXPECT_EQ(check("n1").status, 3) << code;
    }
}

TEST_F(Holds, AGlitchOfTheWholeFleetSetsNoStandard) {
    site(nightly());
    for (int node = 1; node <= 6; ++node) slow_down(fmt::format("n{}", node), "1000000");
    EXPECT_EQ(site(nightly()).status, 3);
    for (int node = 1; node <= 6; ++node) site.stage(fmt::format("n{}", node), "");
    EXPECT_EQ(site(nightly()).status, 0);
}

TEST_F(Holds, NewNodesThatRanOnlyAPartOfTheFleetsSuiteAreNotHealthy) {
    site(nightly("n[1-4]"));
    EXPECT_THAT(site(nightly("m[1-6]", {"--only", "first"})).out, HasSubstr("6 inconclusive"));
}

TEST_F(Holds, ANightOfAnotherSuiteOrOfOtherBenchmarksFreesNoNode) {
    hold_n2();
    EXPECT_EQ(site(nightly("n[1-6]", {"--suite", files.path("brief.yaml")})).status, 1);
    site(nightly("n2", {"--only", "first"}));
    EXPECT_THAT(site({"release", "n2"}).out, HasSubstr("second has not been measured since"));
    EXPECT_TRUE(is_held("n2"));
    site.stage("n2", "");
    site(nightly("n2", {"--only", "second"}));
    EXPECT_EQ(site({"release", "n2"}).status, 0);
}

TEST_F(Holds, ASlowNodeIsNotFreedByACohortOfItsOwn) {
    hold_n2();
    const Finished night = site(nightly("n2", {"--cohort", "odd"}));
    EXPECT_THAT(night.out, AllOf(HasSubstr("speed not verified"),
                                 HasSubstr("left n2 unchanged: its second has been compared only")));
    EXPECT_EQ(site({"release", "n2"}).status, 1);
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Holds, AFallenCohortHoldsFreesAndRefusesNoNodeAndExitsWithOneUntilItIsAccepted) {
    hold_n2();
    site({"criteria", "--pin", "2"});
    for (int node = 1; node <= 6; ++node) slow_down(fmt::format("n{}", node));
    EXPECT_EQ(site(nightly()).status, 1);
    EXPECT_TRUE(is_held("n2") && !is_held("n1"));
    EXPECT_THAT(site({"status"}).out, HasSubstr("fleet-wide change"));
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out, HasSubstr("shared_fault{kind=\"change\""));
    site({"export", "--format", "policy", "--out", files.path("policy.json")});
    const Arguments check{"check", "--policy", files.path("policy.json"), "--node", "n1", "--suite", "whole"};
    EXPECT_EQ(site(check).status, 0);
    slow_down("n1", "500");
    EXPECT_EQ(site(check).status, 1);
    site({"criteria", "--unpin"});
    site({"learn", "--accept"});
    EXPECT_EQ(site({"judge"}).status, 0);
}

TEST_F(Holds, AHoldThatWasCutShortIsSettledByTheNextCommand) {
    slow_down("n2");
    kill_in_hold(nightly());
    EXPECT_FALSE(is_held("n2"));
    EXPECT_EQ(site.json({"status"})["held"][0]["node"], "n2");
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Holds, AHoldThatWasCutShortIsNotForgottenWhileTheEngineFails) {
    slow_down("n2");
    kill_in_hold(nightly());
    files.write("hook", "exit 1\n");
    site({"status"});
    EXPECT_FALSE(is_held("n2"));
    files.write("hook", "");
    site({"status"});
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Holds, AResumedNightMeasuresAgainBeforeItHolds) {
    slow_down("n2");
    kill_in_hold(nightly());
    site.stage("n2", "");
    const auto report = site.json(nightly());
    EXPECT_TRUE(report["resumed"]);
    EXPECT_EQ(report["nodes"][1]["verdict"], "healthy");
    EXPECT_FALSE(is_held("n2"));
}

TEST_F(Holds, AnEngineThatCannotBeAskedGivesThreeAndTheNightIsStillMeasured) {
    for (const char* client : {"bin/sinfo", "bin/scontrol"})
        std::filesystem::permissions(files.write(client, "#!/bin/sh\nexit 1\n"),
                                     std::filesystem::perms::owner_all);
    const Finished night = site(nightly("n[1-6]", {"--hold-via", "slurm"}));
    EXPECT_EQ(night.status, 3);
    EXPECT_THAT(night.out, HasSubstr("6 healthy"));
    EXPECT_EQ(site({"release", "n1", "--hold-via", "slurm"}).status, 3);
}

TEST_F(Holds, ARetestNeitherReplacesTheLastNightNorClearsTheBreakersAlert) {
    for (const char* node : {"n1", "n2"}) slow_down(node);
    site(nightly("n[1-9]"));
    EXPECT_EQ(site(nightly("n5")).status, 0);
    const auto status = site.json({"status"});
    EXPECT_EQ(status["night"]["defective"], 2);
    EXPECT_EQ(status["retest"]["healthy"], 1);
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out,
                HasSubstr("fleetvet_night_blocked_holds 2\n"));
}

TEST_F(Holds, StatusShowsACableWhoseErrorsWereImportedAfterTheNight) {
    site(nightly());
    site({"import", files.write("errors.txt", R"(Errors for 0x200002 "leaf2"
   GUID 0x200002 port 9: [SymbolErrorCounter == 4321] [LinkDownedCounter == 7]
       Link info:      4   9[  ] ==( 4X           2.5 Gbps Active/  LinkUp)==>  0x0000000000200004      7    3[  ] "spine0" ( )

## Summary: 38 nodes checked, 1 bad nodes found
)")});
    EXPECT_THAT(site({"status"}).out, HasSubstr("leaf2"));
}

TEST_F(Holds, EveryCommandTakesItsAgeFromTheConfig) {
    site(nightly());
    const std::string later = format_time(platform::current_time() + std::chrono::days{3});
    EXPECT_EQ(site({"judge", "--at", later}).status, 0);
    configure("max_age: 2d");
    EXPECT_EQ(site({"judge", "--at", later}).status, 3);
    EXPECT_EQ(site({"judge", "--at", later, "--max-age", "none"}).status, 0);
    configure("max_age: 1ms");
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out, HasSubstr("verdict=\"inconclusive\"} 1"));
    EXPECT_THAT(site({"learn"}).err, HasSubstr("--max-age none"));
}

TEST_F(Holds, AMisdatedResultIsWarnedOfAndGivesWayEvenOnceItsTimeHasCome) {
    site(nightly());
    const Time tomorrow = platform::current_time() + std::chrono::days{1};
    auto record = nlohmann::json::parse(site({"export", "--nodes", "n2", "--benchmark", "second"}).out);
    record["time"] = format_time(tomorrow);
    EXPECT_THAT(site({"import", files.write("ahead.jsonl", record.dump())}).err,
                HasSubstr("dated in the future"));
    slow_down("n2");
    EXPECT_EQ(site(nightly()).status, 1);
    EXPECT_EQ(site({"judge", "--at", format_time(tomorrow + std::chrono::hours{1})}).status, 1);
}

}  // namespace
}  // namespace fleetvet::testing
