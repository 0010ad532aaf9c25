// `preflight` as a user runs it, over a script that stands in for ssh. tests/rigs has it meet the engines.
// A limit here is either far more than is needed, or it is met by something that would otherwise never end.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "core/base/text.hpp"
#include "platform/files.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::verdicts_in;
using Arguments = std::vector<std::string>;

std::string list_of(const nlohmann::json& names) {
    return join(names.get<std::vector<std::string>>(), " ");
}

class Preflight : public ::testing::Test {
protected:
    static Arguments over_ssh(const std::string& nodes, const Arguments& more = {},
                              const std::string& command = "preflight") {
        Arguments arguments{command, "--via", "ssh", "--nodes", nodes};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return arguments;
    }

    nlohmann::json preflight(const std::string& nodes, const Arguments& more = {}) const {
        return site.json(over_ssh(nodes, more));
    }

    /// Of a night on n1 to n6, and what `meanwhile` does after it.
    std::string policy_after_a_night(const Arguments& meanwhile = {}) const {
        site.configure(fmt::format(
            "check: {{suite: {}}}\nquarantine: {{via: command, hold: ['true'], release: ['true']}}\n",
            files.path("whole.yaml")));
        site(over_ssh("n[1-6]", {}, "nightly"));
        if (!meanwhile.empty()) {
            EXPECT_EQ(site(meanwhile).status, 0);
        }
        return files.write("policy.json", site({"export", "--format", "policy"}).out);
    }

    /// A group is as fast as its slowest member, and as the uplink of r1 (n1 to n4) if it crosses that.
    void add_network() const {
        const std::string script = files.write("net.sh", R"sh(members= speed=100 racks= group=
for word; do case $word in members=*) members=${word#*=};; esac; done
[ -z "$members" ] || echo "$members" >> "$SITE/probes"
[ -z "$members" ] || [ ! -e "$SITE/net.$FLEETVET_NODE" ] || . "$SITE/net.$FLEETVET_NODE"
for node in $(echo "$members" | tr , ' '); do
    [ ! -e "$SITE/speed.$node" ] || speed=$(cat "$SITE/speed.$node")
    [ "$node" = "$FLEETVET_NODE" ] || peer=$node
    case $node in n[1-4]) racks=${racks}a;; *) racks=${racks}b;; esac
done
case $racks in *ab* | *ba*) [ ! -e "$SITE/uplink" ] || speed=$(cat "$SITE/uplink");; esac
case $members in *,*,*) [ ! -e "$SITE/groups" ] || . "$SITE/groups";; esac
echo "{\"metric\":\"bw\",\"better\":\"higher\",\"peer\":\"$peer\",\"values\":[$speed]}"
)sh");
        files.write("whole.yaml", platform::read_file(files.path("brief.yaml")) +
                                      fmt::format("  - {{name: net, command: [sh, {}]}}\n", script));
        site.configure("scan: {benchmark: net, duration: 1m, nightly: quick}\n");
    }

    /// Shell code that hangs, and notes its process.
    static std::string hang() {
        return R"(echo $$ > "$SITE/hung.tmp"; mv "$SITE/hung.tmp" "$SITE/hung"; exec sleep 3600)";
    }

    void expect_the_hung_process_to_end() const {
        const std::string status =
            "/proc/" + platform::read_attribute(files.path("hung")).value() + "/cmdline";
        for (int tries = 0; !platform::read_attribute(status).value_or("").empty(); ++tries) {
            ASSERT_LT(tries, 6000);
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
        }
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
};

TEST_F(Preflight, PrintsOnlyTheFitNodesAndTouchesNoStore) {
    site.stage("n2", "value=500");
    site.stage_connection("n5", "echo 'No route to host' >&2; exit 255");
    const testing::Finished finished = site(over_ssh("n[1-7]", {"--db", files.path("no/fleet.db")}));
    EXPECT_EQ(finished.out, "n[1,3-4,6-7]\n") << finished.err;
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr("No route to host"));
    EXPECT_THAT(finished.err, HasSubstr("the network was not tested"));
    EXPECT_EQ(site.runs_on("n2"), "first second late first second late");
    EXPECT_EQ(site.runs_on("n1"), "first second late");
    for (const auto& entry : std::filesystem::recursive_directory_iterator(files.folder()))
        EXPECT_THAT(entry.path().string(), Not(::testing::ContainsRegex("\\.db|spool.*jsonl")));
}

TEST_F(Preflight, WithPickTheStatusSaysWhetherThereAreEnough) {
    site.stage("n2", "value=500");
    const std::string topology = files.write("racks.csv", "n[1-3],top,r1\nn[4-6],top,r2\n");
    const testing::Finished three = site(over_ssh("n[1-6]", {"--pick", "3", "--topology", topology}));
    EXPECT_EQ(std::pair(three.status, three.out), std::pair(0, std::string("n[4-6]\n")));
    EXPECT_EQ(site(over_ssh("n[1-6]", {"--pick", "6"})).status, 1);
    EXPECT_EQ(list_of(preflight("n[1-6]", {"--pick", "60"})["picked"]), "n1 n3 n4 n5 n6");
}

TEST_F(Preflight, InASlurmJobAShortListIsOneThatSrunRefuses) {
    site.fleetvet.environment["SLURM_JOB_ID"] = "7";
    EXPECT_EQ(site(over_ssh("n[1-2]", {"--pick", "2"})).out, "n[1-2]\n");
    EXPECT_EQ(site(over_ssh("n[1-2]", {"--pick", "3"})).out, "too-few-fit-nodes\n");
    EXPECT_EQ(site(over_ssh("n[1-2]", {"--suite", "no-such"})).out, "too-few-fit-nodes\n");
}

TEST_F(Preflight, OneNodeIsFitByItselfAndAmongFewAGrossFaultStillShows) {
    EXPECT_EQ(verdicts_in(preflight("n1")), "n1 healthy");
    site.stage("n1", "value=500");
    site.stage("n2", "value=950");
    EXPECT_EQ(list_of(preflight("n[1,3]")["picked"]), "n3");
    const auto report = preflight("n[1-3]", {"--pick", "1"});
    EXPECT_EQ(list_of(report["fit"]), "n2 n3");
    EXPECT_EQ(list_of(report["picked"]), "n3");
}

TEST_F(Preflight, WhenHalfTheNodesAreSlowOrMostTheOthersArePickedWhateverTheirRacks) {
    const std::string topology = files.write("racks.csv", "n[1-4],r1\nn[5-8],r2\n");
    for (const char* node : {"n1", "n2", "n5", "n6"}) site.stage(node, "value=700");
    EXPECT_EQ(list_of(preflight("n[1-8]", {"--pick", "4", "--topology", topology})["picked"]), "n3 n4 n7 n8");
    for (const char* node : {"n3", "n7"}) site.stage(node, "value=700");
    EXPECT_EQ(list_of(preflight("n[1-8]", {"--pick", "2", "--topology", topology})["picked"]), "n4 n8");
}

TEST_F(Preflight, NodesAreComparedOnlyWithinTheirCohort) {
    for (const char* node : {"n5", "n6"}) {
        site.stage_connection(node, "export FLEETVET_CPU_LIMIT=1");
        site.stage(node, "value=300");
    }
    const auto report = preflight("n[1-6]");
    EXPECT_NE(report["nodes"][0]["cohort"], report["nodes"][5]["cohort"]);
    EXPECT_EQ(report["picked"].size(), 6U) << report;
}

TEST_F(Preflight, NodesThatHangAreNeverPickedAndTheOthersStillGetTheirRerunAndNetworkTest) {
    add_network();
    site.stage_connection("n1", "trap '' TERM; while :; do sleep 1; done");
    site.stage("n2", hang());
    site.stage("n3", "value=500");
    files.write("speed.n4", "50");
    const auto report = preflight("n[1-8]", {"--within", "30s", "--collective", "none"});
    EXPECT_EQ(
        verdicts_in(report),
        "n1 inconclusive, n2 inconclusive, n3 defective, n4 defective, n5 healthy, n6 healthy, n7 healthy, "
        "n8 healthy")
        << report;
    EXPECT_EQ(report["nodes"][2]["findings"][0]["confirmed"], true);
    EXPECT_EQ(list_of(report["picked"]), "n5 n6 n7 n8");
    expect_the_hung_process_to_end();
}

TEST_F(Preflight, ABenchmarkTooLongForEveryNodeIsLeftOutAndRejectsNone) {
    for (const char* node : {"n1", "n2", "n3", "n4"})
        site.stage(node, "[ $benchmark != first ] || exec sleep 3600");
    const auto report = preflight("n[1-4]", {"--within", "12s"});
    EXPECT_EQ(list_of(report["picked"]), "n1 n2 n3 n4") << report;
    EXPECT_EQ(list_of(report["benchmarks"]), "second late");
    EXPECT_EQ(list_of(report["left_out"]), "first");
}

TEST_F(Preflight, ALimitTooShortForAnythingPicksNoNode) {
    for (const char* node : {"n1", "n2"}) site.stage(node, "exec sleep 3600");
    for (const char* limit : {"1ms", "2s"}) {
        const testing::Finished finished = site(over_ssh("n[1-2]", {"--within", limit}));
        EXPECT_EQ(std::pair(finished.status, finished.out), std::pair(3, std::string())) << finished.err;
    }
}

TEST_F(Preflight, AnAgentEndsWithItsControllerAndASignalPicksNoNode) {
    // As under sshd, the agent is no descendant of the client, and only its output is cut.
    site.stage_connection(
        "n1",
        R"(mkfifo "$SITE/pipe"; echo "$3" > "$SITE/order.tmp"; mv "$SITE/order.tmp" "$SITE/order"; exec cat "$SITE/pipe")");
    site.stage("n1", hang());
    testing::Running controller = site.start(over_ssh("n[1-2]", {"--within", "1h", "--pick", "1"}));
    site.wait_for_file("order");
    testing::Environment environment = site.fleetvet.environment;
    environment.insert({{"FLEETVET_LOCK", files.path("lock.n1")}, {"XDG_STATE_HOME", files.path("state")}});
    const testing::Running agent({"/bin/sh", "-c", R"(exec sh "$SITE/order" > "$SITE/pipe")"}, environment);
    site.wait_for_file("hung");
    ::kill(controller.pid(), SIGTERM);
    const testing::Finished finished = controller.wait();
    EXPECT_EQ(std::pair(finished.status, finished.out), std::pair(1, std::string()));
    expect_the_hung_process_to_end();
}

TEST_F(Preflight, ItWorksBesideANightAndLeavesANodeThatTheNightIsMeasuring) {
    site.stage("n1", R"sh(touch "$SITE/begun"; while [ ! -e "$SITE/go" ]; do sleep 0.1; done)sh");
    testing::Running night = site.start(over_ssh("n1", {"--json"}, "nightly"));
    site.wait_for_file("begun");
    EXPECT_EQ(list_of(preflight("n[1-5]", {"--within", "10s"})["picked"]), "n2 n3 n4 n5");
    EXPECT_EQ(site.runs_on("n1"), "first");
    files.write("go", "");
    EXPECT_EQ(verdicts_in(nlohmann::json::parse(night.wait().out)), "n1 healthy");
    EXPECT_EQ(verdicts_in(site.json({"judge"})), "n1 healthy");
}

TEST_F(Preflight, ItsRecordsCanBeImported) {
    site.stage("n2", "value=500");
    site.stage_connection("n6", "exit 255");
    site(over_ssh("n[1-6]", {"--out", files.path("job.jsonl")}));
    EXPECT_EQ(site({"import", files.path("job.jsonl")}).status, 0);
    EXPECT_EQ(site({"learn"}).status, 0);
    EXPECT_EQ(verdicts_in(site.json({"judge"})),
              "n1 healthy, n2 defective, n3 healthy, n4 healthy, n5 healthy");
}

TEST_F(Preflight, APolicyFindsNodesThatAreAllSlowAndKeepsOutOneThatIsHeld) {
    const std::string policy = policy_after_a_night({"node", "hold", "n4", "--reason", "fan"});
    for (const char* node : {"n1", "n2"}) site.stage(node, "value=500");
    const auto report = preflight("n[1-4]", {"--policy", policy});
    EXPECT_EQ(verdicts_in(report), "n1 defective, n2 defective, n3 healthy, n4 inconclusive") << report;
    EXPECT_EQ(list_of(report["picked"]), "n3");
    EXPECT_THAT(report["nodes"][3].dump(), HasSubstr("held"));
    EXPECT_EQ(list_of(preflight("n[1-2]", {"--policy", "none"})["picked"]), "n1 n2");
}

TEST_F(Preflight, WhatAPolicyHasNoStandardForIsJudgedByTheNodes) {
    const std::string policy = policy_after_a_night();
    const std::string suite =
        files.write("new.yaml", fmt::format("settle: 0s\nbenchmarks: [{{name: new, command: [sh, {}, new]}}]",
                                            files.path("bench.sh")));
    site.stage("n2", "value=500");
    const auto report = preflight("n[1-5]", {"--policy", policy, "--suite", suite});
    EXPECT_EQ(verdicts_in(report), "n1 healthy, n2 defective, n3 healthy, n4 healthy, n5 healthy") << report;
    EXPECT_THAT(report["warnings"].dump(), HasSubstr("judged by each other on new"));
}

TEST_F(Preflight, AMetricThatAPolicyLacksIsJudgedByTheNodesThoughItKnowsTheBenchmark) {
    const std::string policy = policy_after_a_night();
    for (const std::string node : {"n1", "n2", "n3", "n4", "n5"}) {
        site.stage(node, fmt::format(R"(echo '{{"metric":"other_size","better":"higher","values":[{}]}}')",
                                     node == "n1" ? 500 : 1000));
    }
    const auto report = preflight("n[1-5]", {"--policy", policy});
    EXPECT_EQ(verdicts_in(report), "n1 defective, n2 healthy, n3 healthy, n4 healthy, n5 healthy") << report;
}

TEST_F(Preflight, ANodeThatIsOutvotedIsNotFitUnderAPolicyAndOneThatIsOutnumberedIsPickedLast) {
    const std::string policy = policy_after_a_night();
    for (const std::string node : {"n1", "n2", "n3", "n4"}) {
        site.stage(node, fmt::format(R"(echo '{{"metric":"loss","device":"d","digest":"{}"}}')",
                                     node == "n1" ? "bb" : "aa"));
    }
    EXPECT_EQ(list_of(preflight("n[1-4]", {"--policy", policy})["fit"]), "n2 n3 n4");
    EXPECT_EQ(list_of(preflight("n[1-3]", {"--policy", policy, "--pick", "2"})["picked"]), "n2 n3");
}

TEST_F(Preflight, ALoneNodeThatHangsInWhatTheNightsHaveTimedIsNotFit) {
    const std::string policy = policy_after_a_night();
    site.stage("n1", "[ $benchmark != second ] || exec sleep 3600");
    const auto report = preflight("n1", {"--policy", policy, "--within", "15s"});
    EXPECT_EQ(list_of(report["fit"]), "") << report;
}

TEST_F(Preflight, ASpeedThatIsTooGoodToBeTrueIsNoMeasurement) {
    site.stage("n1", "value=1000000");
    EXPECT_EQ(list_of(preflight("n[1-5]")["fit"]), "n2 n3 n4 n5");
}

TEST_F(Preflight, NodesThatCannotRunWhatHalfOfTheirCohortCanArePickedLast) {
    for (const char* node : {"n1", "n2"})
        site.stage(node, R"([ $benchmark != second ] || { echo '{"outcome":"unsupported"}'; exit; })");
    EXPECT_EQ(list_of(preflight("n[1-4]", {"--pick", "2"})["picked"]), "n3 n4");
}

TEST_F(Preflight, AGroupThatFailsThoughItsHalvesPassIsPickedLast) {
    add_network();
    files.write("groups", R"(case $members in n1,*) echo '{"outcome":"failed"}'; exit 1;; esac)");
    const auto report = preflight("n[1-8]", {"--pick", "4"});
    EXPECT_EQ(list_of(report["picked"]), "n5 n6 n7 n8") << report;
}

TEST_F(Preflight, AMarkedPartIsNotPickedInWhicheverNodeItIs) {
    for (const char* node : {"n1", "n2", "n3", "n4", "n5", "n6"})
        site.stage(node, fmt::format("part=P{}", node));
    site.stage(
        "n1",
        R"(echo '{"metric":"rate","device":"gpu0","device_id":"BAD","outcome":"failed","fault":"corruption"}'; part=Pn1)");
    const std::string policy = policy_after_a_night();
    site.stage("n1", "part=Pn1");
    site.stage("n3", "part=BAD");
    const auto report = preflight("n[2-4]", {"--policy", policy});
    EXPECT_EQ(list_of(report["picked"]), "n2 n4") << report;
}

TEST_F(Preflight, ABadLinkIsRejectedAndTheCollectiveRunsOverTheRest) {
    add_network();
    files.write("speed.n2", "50");
    const auto report = preflight("n[1-5]");
    EXPECT_EQ(verdicts_in(report), "n1 healthy, n2 defective, n3 healthy, n4 healthy, n5 healthy") << report;
    EXPECT_THAT(platform::read_file(files.path("probes")), HasSubstr("\nn1,n3,n4,n5\n"));
    EXPECT_EQ(report["network"].size(), 2U);
}

TEST_F(Preflight, ANodeThatSlowsOnlyTheCollectiveIsFoundByBisecting) {
    add_network();
    files.write("net.n3", R"([ ! -e "$SITE/collective" ] || speed=40)");
    files.write("groups", R"(touch "$SITE/collective"; [ $FLEETVET_NODE != n3 ] || speed=40)");
    EXPECT_EQ(list_of(preflight("n[1-8]")["picked"]), "n1 n2 n4 n5 n6 n7 n8");
}

TEST_F(Preflight, APickAvoidsCrossingASlowUplink) {
    add_network();
    files.write("uplink", "30");
    const std::string topology =
        files.write("racks.csv", "n[1-4],top,r1\nn[5-6],top,r2\nn[7-8],top,r3\nn[9-10],top,r4\n");
    const auto report = preflight("n[1-10]", {"--pick", "6", "--topology", topology, "--collective", "none"});
    EXPECT_EQ(list_of(report["picked"]), "n5 n6 n7 n8 n9 n10") << report;
    EXPECT_EQ(report["fit"].size(), 10U);
}

TEST_F(Preflight, ANetworkTestThatCannotRunRejectsNobody) {
    add_network();
    for (const char* node : {"net.n1", "net.n2", "net.n3", "net.n4"})
        files.write(node, R"(echo '{"outcome":"error","detail":"no route"}'; exit)");
    const testing::Finished finished = site(over_ssh("n[1-4]"));
    EXPECT_EQ(std::pair(finished.status, finished.out), std::pair(0, std::string("n[1-4]\n")));
    EXPECT_THAT(finished.err, HasSubstr("the network was not tested: net: no route"));
}

TEST_F(Preflight, BadUsageIsRefusedWithItsCause) {
    for (const auto& [more, words] : std::vector<std::pair<Arguments, std::string>>{
             {{"--within", "0s"}, "--within"},
             {{"--pick", "0"}, "--pick takes a whole number"},
             {{"--collective", "tcp"}, "takes nccl or mpi"},
             {{"--policy", files.path("absent.json")}, "absent.json"}}) {
        const testing::Finished finished = site(over_ssh("n[1-4]", more));
        EXPECT_EQ(finished.status, 2);
        EXPECT_THAT(finished.err, HasSubstr(words));
    }
    EXPECT_EQ(site.runs_on("n1"), "");
}

}  // namespace
}  // namespace fleetvet
