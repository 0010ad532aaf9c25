// `check`, as a prolog or an init container uses it.

#include <gmock/gmock.h>

#include "platform/files.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Check : public ::testing::Test {
protected:
    /// The store is gone once the policy is written.
    void SetUp() override {
        site.configure("check: {suite: brief.yaml}");
        ASSERT_EQ(
            site({"nightly", "--via", "ssh", "--nodes", "n[1-6]", "--db", files.path("fleet.db")}).status, 0);
        ASSERT_EQ(
            site({"export", "--format", "policy", "--out", policy, "--db", files.path("fleet.db")}).status,
            0);
        std::filesystem::remove(files.path("fleet.db"));
        site.configure("");
        set_on_machine("proc/sys/kernel/random/boot_id", "first");
    }

    /// Returns the exit status and the line.
    [[nodiscard]] std::string check(std::vector<std::string> more = {}) const {
        std::filesystem::remove(files.path("runs.new"));
        more.insert(more.begin(), {"check", "--policy", policy, "--node", "new"});
        const testing::Finished finished = site(more);
        return std::to_string(finished.status) + ' ' + finished.out;
    }

    void set_on_machine(const std::string& name, const std::string& text) const {
        const std::filesystem::path path = std::filesystem::path(site.machine.root()) / name;
        std::filesystem::create_directories(path.parent_path());
        platform::ReplacingFile file(path);
        file.write(text);
        file.commit();
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
    std::string policy = files.path("policy.json");
};

TEST_F(Check, OnlyAllOfTheFullSuiteSparesANewNodeTheNextOne) {
    EXPECT_THAT(check({"--suite", files.path("brief.yaml")}), StartsWith("0 "));
    site.stage("new",
               R"(case $benchmark in first) value=960 ;; second) echo '{"outcome":"busy"}'; exit ;; esac)");
    EXPECT_THAT(check(), StartsWith("3 "));
    site.stage("new", "[ $benchmark != second ] || value=500");
    EXPECT_THAT(check(), StartsWith("1 "));
}

TEST_F(Check, ANewRepairedOrUpgradedNodeGetsTheFullSuite) {
    const std::string whole = "0 healthy: passed the whole suite\n";
    const std::string brief = "0 healthy: passed the brief suite\n";
    EXPECT_EQ(check(), whole);
    EXPECT_EQ(check(), brief);
    set_on_machine("sys/module/nvidia/version", "570.1");
    EXPECT_EQ(check(), whole);
    site.stage("new", "part=B");
    EXPECT_EQ(check(), whole);
    EXPECT_EQ(check(), brief);
    site.stage("new", "part=B value=700");
    EXPECT_THAT(check(), StartsWith("1 defective"));
    site.stage("new", "part=B");
    EXPECT_EQ(check(), whole);
    EXPECT_FALSE(std::filesystem::exists(files.path("state/fleetvet/fleetvet.db")));
}

TEST_F(Check, ANamedSuiteWins) {
    EXPECT_EQ(check({"--suite", "brief"}), "0 healthy: passed the brief suite\n");
    EXPECT_EQ(site.runs_on("new"), "first");
}

TEST_F(Check, OnlyADefectThatRepeatsFailsTheNode) {
    site.stage("new", R"sh([ "$(wc -l < "$SITE/runs.new")" -gt 1 ] || value=700)sh");
    EXPECT_THAT(check(), StartsWith("0 healthy"));
    site.stage("new", "value=700");
    EXPECT_EQ(check({"--out", files.path("records")}),
              "1 defective: d first rate is 30% below the fleet (700 against 1000)\n");
    EXPECT_THAT(site({"import", files.path("records")}).out, HasSubstr("Stored 2 results"));
    EXPECT_THAT(check({"--cached"}), StartsWith("1 defective: d first rate is 30% below"));
}

TEST_F(Check, WhatInconclusiveDoesIsASetting) {
    site.stage("new", "exit 9");
    EXPECT_THAT(check(), StartsWith("3 inconclusive"));
    EXPECT_THAT(check({"--inconclusive", "admit"}), StartsWith("0 inconclusive"));
    site.configure("check: {inconclusive: admit}");
    EXPECT_THAT(check({"--cached"}), StartsWith("0 inconclusive"));
}

TEST_F(Check, ADoubtDoesNotAdmitANodeThatWasLastFoundDefective) {
    site.stage("new", "value=700");
    ASSERT_THAT(check(), StartsWith("1 "));
    site.stage("new", R"(echo '{"outcome":"busy"}'; exit)");
    EXPECT_THAT(check({"--inconclusive", "admit"}), StartsWith("3 inconclusive"));
}

TEST_F(Check, ASmallerSuiteClearsOnlyADefectThatItMeasures) {
    for (const auto& [benchmark, cached] : {std::pair{"first", "0 "}, {"second", "1 "}}) {
        site.stage("new", std::string("[ $benchmark != ") + benchmark + " ] || value=700");
        ASSERT_THAT(check(), StartsWith("1 "));
        site.stage("new", "");
        EXPECT_THAT(check({"--suite", "brief"}), StartsWith("0 "));
        EXPECT_THAT(check({"--cached"}), StartsWith(cached)) << benchmark;
    }
}

TEST_F(Check, AWrongResultThatANightHasFetchedCountsUntilThePolicyKnowsOfIt) {
    site.stage(
        "new",
        R"(echo '{"metric":"rate","device":"d","device_id":"A","outcome":"failed","fault":"corruption"}'; exit)");
    ASSERT_THAT(check(), StartsWith("1 "));
    site.stage("new", "");
    site({"nightly", "--via", "ssh", "--nodes", "n[1-5],new"});
    EXPECT_THAT(check(), StartsWith("1 "));
    ASSERT_EQ(site({"node", "clear", "new"}).status, 0);
    ASSERT_EQ(site({"export", "--format", "policy", "--out", policy}).status, 0);
    EXPECT_THAT(check(), StartsWith("0 "));
}

TEST_F(Check, AFailureInANightEndsACachedPass) {
    ASSERT_THAT(check(), StartsWith("0 "));
    site({"nightly", "--via", "ssh", "--nodes", "new"});
    EXPECT_THAT(check({"--cached"}), StartsWith("0 healthy"));
    site.stage("new", R"([ $benchmark != second ] || { echo '{"outcome":"failed"}'; exit; })");
    site({"nightly", "--via", "ssh", "--nodes", "new"});
    EXPECT_THAT(check({"--cached"}), StartsWith("3 inconclusive: second has failed in a night"));
    site.stage("new", "");
    EXPECT_EQ(check(), "0 healthy: passed the whole suite\n");
}

TEST_F(Check, ASuiteOfTheSitesOwnIsTheRoutineOneToo) {
    ASSERT_EQ(site({"nightly", "--via", "ssh", "--nodes", "n[1-6]"}).status, 0);
    ASSERT_EQ(site({"export", "--format", "policy", "--out", policy}).status, 0);
    for (int time = 0; time < 2; ++time) EXPECT_EQ(check(), "0 healthy: passed the whole suite\n");
}

TEST_F(Check, AnOldPolicyCondemnsNoNode) {
    site.configure("check: {policy_expires: 1ms}");
    site.stage("new", "value=700");
    EXPECT_THAT(check(), ::testing::AllOf(StartsWith("3 inconclusive"), HasSubstr("but the policy is")));
}

TEST_F(Check, ACachedVerdictEndsWithTimeARebootOrANewDriver) {
    EXPECT_THAT(check({"--cached"}), StartsWith("3 inconclusive: this node has no verdict"));
    ASSERT_THAT(check(), StartsWith("0 "));
    EXPECT_THAT(check({"--cached"}), StartsWith("0 healthy"));
    EXPECT_EQ(site.runs_on("new"), "");
    site.configure("check: {expires: 1ms}");
    EXPECT_THAT(check({"--cached"}), HasSubstr("has expired"));
    site.configure("");
    set_on_machine("sys/module/nvidia/version", "570.1");
    EXPECT_THAT(check({"--cached"}), StartsWith("3 inconclusive: a driver has changed"));
    set_on_machine("proc/sys/kernel/random/boot_id", "second");
    EXPECT_THAT(check({"--cached"}), StartsWith("3 inconclusive: the node has rebooted"));
}

TEST_F(Check, ACachedDefectOutlastsABlindCheckButNotTheFleetJob) {
    site.stage("new", "value=700");
    ASSERT_THAT(check(), StartsWith("1 "));
    site.stage("new", "exit 9");
    ASSERT_THAT(check(), StartsWith("3 "));
    site.stage("new", "");
    ASSERT_EQ(check({"--only", "late"}), "0 healthy: passed late\n");
    EXPECT_THAT(check({"--cached"}), StartsWith("1 defective"));
    site({"nightly", "--via", "ssh", "--nodes", "new"});
    EXPECT_THAT(check({"--cached"}), StartsWith("3 inconclusive: a night has measured"));
}

}  // namespace
}  // namespace fleetvet
