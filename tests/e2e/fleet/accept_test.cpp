// `accept`, as a buyer uses it. tests/fleet/acceptance has the rules.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "platform/files.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class AcceptCommand : public ::testing::Test {
protected:
    [[nodiscard]] std::vector<std::string> command(const std::string& nodes,
                                                   const std::vector<std::string>& more) const {
        std::vector<std::string> words{"accept", "--via",          "ssh", "--nodes", nodes,
                                       "--out",  files.path("lot")};
        words.insert(words.end(), more.begin(), more.end());
        return words;
    }

    [[nodiscard]] std::string written(const std::string& name) const {
        return platform::read_file(files.path("lot/" + name));
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
};

TEST_F(AcceptCommand, ASlowNodeIsNotCertifiedByABurnInOfItsOwn) {
    const auto burn_in = [&](const std::string& nodes, std::vector<std::string> more = {}) {
        more.insert(more.end(), {"--rounds", "3"});
        return site(command(nodes, more));
    };
    for (const char* node : {"n2", "n3"}) site.stage(node, "[ $benchmark != second ] || value=700");
    ASSERT_EQ(burn_in("n[1-8]").status, 1);
    for (const char* nodes : {"n2", "n2", "n[2-3]"}) {
        const testing::Finished again = burn_in(nodes);
        EXPECT_EQ(again.status, 3) << nodes;
        EXPECT_THAT(again.out, HasSubstr("before this burn-in, d second rate is 30% below"));
    }
    site.stage("x1", "[ $benchmark != second ] || value=700");
    EXPECT_EQ(burn_in("n2,x1").status, 3);
    EXPECT_EQ(burn_in("n2", {"--only", "first"}).status, 3);
    EXPECT_EQ(burn_in("n1").status, 0);

    const std::string spec =
        files.write("spec.yaml", "floors: [{benchmark: second, metric: rate, limit: 650}]");
    EXPECT_EQ(burn_in("n2", {"--spec", spec}).status, 0);
    site({"node", "waive", "n3", "--benchmark", "second", "--down-to", "35%", "--reason", "a discount"});
    EXPECT_EQ(burn_in("n3").status, 0);
    site.stage("n2", "");
    EXPECT_EQ(burn_in("n2").status, 0);
}

TEST_F(AcceptCommand, ASlowMajorityIsNotCertifiedByLeavingOutTheFastNodes) {
    for (const char* node : {"n1", "n2", "n3", "n4"}) site.stage(node, "value=800");
    ASSERT_EQ(site(command("n[1-6]", {"--rounds", "3"})).status, 3);
    const testing::Finished again = site(command("n[1-4]", {"--rounds", "3"}));
    EXPECT_EQ(again.status, 3);
    EXPECT_THAT(again.out, HasSubstr("among the slower nodes"));
    for (const char* node : {"n1", "n2", "n3", "n4"}) site.stage(node, "");
    EXPECT_EQ(site(command("n[1-8]", {"--rounds", "3"})).status, 0);
}

TEST_F(AcceptCommand, ANodeThatLackedADeviceIsCertifiedAloneOnlyOnceItIsBack) {
    const std::string second_device =
        R"(echo '{"metric":"rate","better":"higher","device":"e","values":[1000]}')";
    for (const char* node : {"n1", "n3", "n4", "n5", "n6"}) site.stage(node, second_device);
    ASSERT_EQ(site(command("n[1-6]", {"--rounds", "3"})).status, 3);
    EXPECT_EQ(site(command("n2", {"--rounds", "3"})).status, 3);
    site.stage("n2", second_device);
    EXPECT_EQ(site(command("n2", {"--rounds", "3"})).status, 0);
}

TEST_F(AcceptCommand, FurtherMetricsDoNotMakeUpForALostDevice) {
    const auto result = [](const std::string& metric, const std::string& device) {
        return R"(echo '{"better":"higher","values":[1000],"metric":")" + metric + R"(","device":")" +
               device + "\"}'\n";
    };
    site.stage("n2", result("other", "d"));
    for (const char* node : {"n1", "n3", "n4", "n5", "n6"})
        site.stage(node, result("other", "d") + result("other", "e") + result("rate", "e"));
    ASSERT_EQ(site(command("n[1-6]", {"--rounds", "3"})).status, 3);
    const testing::Finished alone = site(command("n2", {"--rounds", "3"}));
    EXPECT_EQ(alone.status, 3);
    EXPECT_THAT(alone.out, HasSubstr("before this burn-in"));
}

TEST_F(AcceptCommand, AKilledBurnInResumesWithItsFailuresAndWithoutTheTimeItWasDead) {
    site.stage(
        "n2",
        R"sh([ "$(wc -l < "$SITE/runs.n2")" != 1 ] || { echo '{"metric":"rate","device":"d","outcome":"failed"}'; exit; })sh");
    site.stage(
        "n1",
        R"sh([ "$(wc -l < "$SITE/runs.n1")" != 5 ] || { touch "$SITE/paused"; until [ -e "$SITE/go" ]; do sleep 0.02; done; })sh");
    const auto words = command("n[1-5]", {"--rounds", "3"});
    const auto start = std::chrono::steady_clock::now();
    testing::Running killed = site.start(words);
    site.wait_for_file("paused");
    ::kill(killed.pid(), SIGKILL);
    EXPECT_THAT(killed.wait().err, HasSubstr("Finished round 1 of 3"));
    EXPECT_FALSE(std::filesystem::exists(files.path("lot/certificate.html")));
    files.write("go", "");
    const std::chrono::seconds dead{1};
    std::this_thread::sleep_for(dead);

    const auto report = site.json(words);
    EXPECT_EQ(testing::verdicts_in(report), "n1 healthy, n2 defective, n3 healthy, n4 healthy, n5 healthy");
    EXPECT_TRUE(report["resumed"]);
    EXPECT_EQ(report["rounds"], 3);
    EXPECT_LT(report["seconds"],
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start - dead).count());
    // The kill may meet n3 inside a benchmark of round 2. That one alone is run again.
    EXPECT_THAT(site.runs_on("n3"),
                ::testing::MatchesRegex(
                    "first second late first (first second|second second|second) late first second late"));
    EXPECT_THAT(written("rejects.csv"),
                ::testing::StartsWith(
                    "node,reason,device,device_id,serial,action\nn2,d first rate failed (in round 1),d,A,,"));
    const auto status = site.json({"status"});
    EXPECT_TRUE(status["held"].empty());
    EXPECT_TRUE(status["night"].is_null());
}

TEST_F(AcceptCommand, AFailureInABenchmarkThatIsCutShortCountsButNotOneThatTheStopCauses) {
    const std::string fail = R"sh(fail() { echo '{"metric":"rate","device":"d","outcome":"failed"}'; }; )sh";
    const auto interrupt_and_resume = [&](const std::string& node, const std::string& code) {
        site.stage(
            node,
            fail +
                fmt::format(
                    R"sh([ -e "$SITE/paused.{0}" ] || {{ {1}; sleep 0.3; touch "$SITE/paused.{0}"; sleep 60 & wait; exit; }})sh",
                    node, code));
        const std::vector<std::string> words{"accept",   "--via", "local", "--nodes",        node,
                                             "--rounds", "1",     "--out", files.path("lot")};
        testing::Running first = site.start(words);
        site.wait_for_file("paused." + node);
        ::kill(first.pid(), SIGINT);
        EXPECT_THAT(first.wait().out, HasSubstr("was interrupted"));
        return testing::verdicts_in(site.json(words));
    };
    EXPECT_EQ(interrupt_and_resume("n1", "fail"), "n1 defective");
    EXPECT_THAT(site.runs_on("n1"), ::testing::StartsWith("first first"));
    EXPECT_EQ(interrupt_and_resume("n2", "trap fail TERM"), "n2 healthy");
}

TEST_F(AcceptCommand, ANodeThatRebootsBetweenTwoTestsIsNotCertified) {
    site.machine.files.write("proc/sys/kernel/random/boot_id", "first\n");
    site.stage_connection("n2", R"sh([ ! -e "$SITE/runs.n2" ] || export FLEETVET_ROOT="$SITE/rebooted")sh");
    std::filesystem::copy(
        site.machine.root(), files.path("rebooted"),
        std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
    files.write("rebooted/proc/sys/kernel/random/boot_id", "second\n");
    const auto report = site.json(command("n[1-4]", {"--rounds", "2"}));
    EXPECT_EQ(testing::verdicts_in(report), "n1 healthy, n2 inconclusive, n3 healthy, n4 healthy");
    EXPECT_EQ(report["burn_in"][1]["reason"], "it rebooted during the burn-in");
}

TEST_F(AcceptCommand, TheCertificateOfALoneNodeSaysThatItsSpeedIsNotVerified) {
    EXPECT_EQ(site(command("n1", {"--rounds", "1"})).status, 0);
    EXPECT_THAT(written("certificate.html"), HasSubstr("is not verified"));
    EXPECT_EQ(site(command("n[1-4]", {"--rounds", "1"})).status, 0);
    EXPECT_THAT(written("certificate.html"), Not(HasSubstr("is not verified")));
}

TEST_F(AcceptCommand, NamesStayTextAndALocalTrialSaysWhatItIs) {
    site.stage("=1+1", "value=500");
    const std::string spec = files.write(
        "spec.yaml", "floors: [{benchmark: '*', metric: rate, limit: 900, source: '<b>order</b>'}]");
    const testing::Finished run = site({"accept", "--via", "local", "--nodes", "=1+1,a,b,c,d", "--for", "1ms",
                                        "--spec", spec, "--out", files.path("lot")});
    EXPECT_EQ(run.status, 1) << run.err;
    EXPECT_THAT(run.out, AllOf(HasSubstr("5 nodes: 4 certified, 1 rejected"),
                               HasSubstr("not tested: the network: with --via local")));
    EXPECT_THAT(written("rejects.csv"), HasSubstr("\n'=1+1,"));
    EXPECT_THAT(written("certificate.html"),
                AllOf(HasSubstr("one machine"), HasSubstr("&#60;b&#62;order"), Not(HasSubstr("<b>"))));
}

TEST_F(AcceptCommand, ANodeInMaintenanceIsLeftAloneAndNotCertified) {
    ASSERT_EQ(site({"nightly", "--via", "ssh", "--nodes", "n[1-5]"}).status, 0);
    ASSERT_EQ(site({"node", "maintenance", "n5", "--reason", "fans"}).status, 0);
    files.write("other/whole.yaml", platform::read_file(files.path("brief.yaml")));
    const testing::Finished run =
        site(command("n[1-5]", {"--rounds", "1", "--suite", files.path("other/whole.yaml")}));
    EXPECT_EQ(run.status, 3);
    EXPECT_THAT(run.out, HasSubstr("inconclusive  n5\n  it is in maintenance"));
    EXPECT_EQ(site.runs_on("n5"), "first second late");
    EXPECT_EQ(written("rejects.csv"), "node,reason,device,device_id,serial,action\n");
    // The nights' suite of the same name is still in force, so all of its results count.
    EXPECT_EQ(site.json({"judge"})["sensitivity"].size(), 3);
}

TEST_F(AcceptCommand, BadUsageIsRefusedBeforeAnythingRuns) {
    const auto error_of = [&](const std::vector<std::string>& words) {
        const testing::Finished run = site(words);
        EXPECT_EQ(run.status, 2);
        return run.err;
    };
    const auto with_spec = [&](const std::string& text) {
        return command("n1", {"--rounds", "1", "--spec", files.write("spec.yaml", text)});
    };
    EXPECT_THAT(error_of(command("n1", {})), HasSubstr("either --for 8h or --rounds N"));
    EXPECT_THAT(error_of(command("n1", {"--for", "1h", "--rounds", "2"})), HasSubstr("either"));
    EXPECT_THAT(error_of(command("n1", {"--for", "0s"})), HasSubstr("above 0"));
    EXPECT_THAT(error_of({"accept", "--rounds", "1"}), HasSubstr("--out DIR"));
    EXPECT_THAT(error_of({"accept", "--rounds", "1", "--out", files.path("whole.yaml/lot")}),
                HasSubstr("cannot make the folder"));
    EXPECT_THAT(error_of(with_spec("floors: []")), HasSubstr("would check nothing"));
    EXPECT_THAT(error_of(with_spec("floors:\n- {benchmark: first, metric: rate, limit: 1}\n- {benchmark: "
                                   "frist, metric: rate, limit: 1}")),
                HasSubstr("spec.yaml:3: the limit for frist rate matches no result"));
    EXPECT_EQ(site.runs_on("n1"), "");
}

}  // namespace
}  // namespace fleetvet
