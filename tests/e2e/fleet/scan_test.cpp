// `scan`, and the scan of `nightly`, as an operator uses them. A script stands in for the network, but for
// one test that runs the real tcp benchmark over loopback.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::HasSubstr;
using testing::verdicts_in;
using Arguments = std::vector<std::string>;

class ScanCommand : public ::testing::Test {
protected:
    ScanCommand() {
        // A pair is as fast as the slower of its ends, whose speeds are in files. Alone, it is an ordinary
        // test.
        const std::string script = files.write("net.sh", R"sh(members= speed=100
for word; do case $word in members=*) members=${word#*=};; esac; done
[ ! -e "$SITE/stage.$FLEETVET_NODE" ] || . "$SITE/stage.$FLEETVET_NODE"
for node in $(echo "$members" | tr , ' '); do
    [ ! -e "$SITE/speed.$node" ] || speed=$(cat "$SITE/speed.$node")
    [ "$node" = "$FLEETVET_NODE" ] || peer=$node
done
echo "{\"metric\":\"bw\",\"better\":\"higher\",\"peer\":\"$peer\",\"values\":[$speed]}"
)sh");
        files.write("whole.yaml",
                    fmt::format("settle: 0s\nbenchmarks: [{{name: net, command: [sh, {}]}}]", script));
        site.configure("scan: {benchmark: net, duration: 1m}\n");
    }

    static Arguments over_ssh(const std::string& command, const std::string& nodes,
                              const Arguments& more = {}) {
        Arguments arguments{command, "--via", "ssh", "--nodes", nodes};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return arguments;
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
};

TEST_F(ScanCommand, AcceptScansInEveryRoundAndRemembersALinkThatWasSlowInOne) {
    files.write("speed.n3", "40");
    // Its second run alone begins the second round.
    site.stage(
        "n3",
        R"sh([ -n "$members" ] || { [ ! -e "$SITE/seen" ] || rm -f "$SITE/speed.n3"; touch "$SITE/seen"; })sh");
    const auto report = site.json(
        over_ssh("accept", "n[1-6]", {"--rounds", "2", "--scan", "Quick", "--out", files.path("lot")}));
    EXPECT_EQ(verdicts_in(report),
              "n1 healthy, n2 healthy, n3 defective, n4 healthy, n5 healthy, n6 healthy");
    EXPECT_EQ(report["nodes"][2]["findings"][0]["symptom"], "link");
    EXPECT_THAT(report["burn_in"][2]["reason"].get<std::string>(), HasSubstr("(in round 1)"));
    EXPECT_EQ(report["burn_in"][0]["scans"], 2);
}

TEST_F(ScanCommand, ADryRunPrintsTheRoundsAndNeedsNoLauncherOrStore) {
    const std::string db = files.path("never.db");
    EXPECT_EQ(site({"scan", "--mode", "full", "--nodes", "a,b\"c,d", "--dry-run", "--json", "--db", db}).out,
              R"({"rounds":[[["b\"c","d"]],[["a","d"]],[["a","b\"c"]]]})"
              "\n");
    EXPECT_FALSE(std::filesystem::exists(db));

    const std::string topology =
        files.write("topology.conf", "BlockName=x Nodes=n[1-2]\nBlockName=y Nodes=n[3-4]");
    EXPECT_EQ(site({"scan", "--mode", "groups", "--topology", topology, "--dry-run"}).out,
              "round 1\n  n1 n2\n  n3 n4\n4 nodes in 1 round, before any follow-up round\n");
    EXPECT_THAT(site({"scan", "--nodes", "n[1-5]", "--topology", topology, "--dry-run"}).err,
                HasSubstr("n5: not in the topology"));
}

TEST_F(ScanCommand, BadUsageIsRefusedWithItsCure) {
    for (const auto& [more, words] : std::vector<std::pair<Arguments, std::string>>{
             {{"--mode", "ful"}, "did you mean 'full'"},
             {{"--benchmark", "cpu-gemm"}, "a scan runs rdma, nccl, mpi, tcp"},
             {{"--benchmark", "tcp", "--mode", "groups"}, "takes nccl or mpi"},
             {{"--benchmark", "tcp", "--param", "stream=2"}, "did you mean 'streams'"}}) {
        const testing::Finished finished = site(over_ssh("scan", "n[1-4]", more));
        EXPECT_EQ(finished.status, 2);
        EXPECT_THAT(finished.err, HasSubstr(words));
    }
    EXPECT_THAT(site(over_ssh("scan", "n1")).err, HasSubstr("two nodes or more"));
}

TEST_F(ScanCommand, NamesTheSlowNodeAndJudgeAgreesEvenFromAnExport) {
    files.write("speed.n2", "60");
    site.stage_connection("n6", "echo 'No route to host' >&2; exit 255");
    site.stage("n7", R"(echo '{"outcome":"error","detail":"memlock is low"}'; exit)");
    const auto report = site.json(over_ssh("scan", "n[1-7]"));
    const std::string expected =
        "n1 healthy, n2 defective, n3 healthy, n4 healthy, n5 healthy, n6 inconclusive, n7 inconclusive";
    ASSERT_EQ(verdicts_in(report), expected) << report;
    EXPECT_EQ(report["nodes"][1]["findings"][0]["confirmed"], true);
    EXPECT_THAT(report["nodes"][5].dump(), HasSubstr("No route to host"));
    EXPECT_THAT(report["nodes"][6].dump(), HasSubstr("memlock is low"));
    EXPECT_EQ(site.json({"judge"})["nodes"], report["nodes"]);
    EXPECT_EQ(site({"judge"}).status, 1);
    EXPECT_EQ(verdicts_in(site.json({"judge", "--nodes", "n[1-2]", "--benchmark", "net"})),
              "n1 healthy, n2 defective");

    const std::string records = files.write("scan.jsonl", site({"export", "--format", "records"}).out);
    const std::string db = files.path("other.db");
    EXPECT_EQ(site({"import", records, "--db", db}).status, 0);
    EXPECT_EQ(site({"learn", "--db", db}).status, 0);
    EXPECT_THAT(verdicts_in(site.json({"judge", "--db", db})),
                HasSubstr("n1 healthy, n2 defective, n3 healthy"));
}

TEST_F(ScanCommand, AnInterruptedScanClearsNoNodeThatItDidNotReach) {
    site.stage("n1", R"(touch "$SITE/paused"; sleep 60)");
    testing::Running scan = site.start(over_ssh("scan", "n[1-4]", {"--json"}));
    site.wait_for_file("paused");
    ::kill(scan.pid(), SIGINT);
    const testing::Finished finished = scan.wait();
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.out,
                ::testing::AllOf(HasSubstr(R"("interrupted":true)"), ::testing::Not(HasSubstr("healthy"))));
}

TEST_F(ScanCommand, TheNightlyJobHoldsANodeForItsLinkAndReleasesItOnlyAfterAnotherScan) {
    site.configure(
        "scan: {benchmark: net, duration: 1m}\nquarantine: {act: true, hold: ['true'], release: ['true']}\n");
    const auto actions = [&](const std::string& scan) {
        const auto report = site.json(over_ssh("nightly", "n[1-4]", {"--scan", scan}));
        std::string text;
        for (const auto& action : report.at("actions"))
            text += action["action"].get<std::string>() + ' ' + action["node"].get<std::string>();
        return text;
    };
    files.write("speed.n3", "60");
    EXPECT_EQ(actions("quick"), "hold n3");
    files.write("speed.n3", "100");
    EXPECT_EQ(actions("none"), "");
    EXPECT_EQ(actions("quick"), "release n3");
}

TEST_F(ScanCommand, ADefectiveLinkThatANightDoesNotHoldIsGivenAReason) {
    files.write("speed.n3", "60");
    EXPECT_THAT(site(over_ssh("scan", "n[1-4]")).out, HasSubstr("A scan holds no node"));
    EXPECT_THAT(site(over_ssh("nightly", "n[1-4]", {"--suite", files.path("brief.yaml")})).out,
                HasSubstr("no hold for n3: its link failed an earlier scan"));
    const auto scanned = site.json(over_ssh("nightly", "n[1-4]", {"--scan", "quick"}));
    EXPECT_EQ(scanned["actions"][0]["action"], "hold");
    EXPECT_TRUE(scanned.at("not_held").empty());
}

TEST_F(ScanCommand, UnderABudgetANodeThatIsHeldForItsLinkIsScannedAgainWithPartners) {
    site.configure(
        "scan: {benchmark: net, duration: 1m}\nquarantine: {act: true, hold: ['true'], release: ['true']}\n");
    files.write("speed.n3", "60");
    ASSERT_EQ(site.json(over_ssh("nightly", "n[1-6]", {"--scan", "quick"}))["actions"][0]["action"], "hold");
    files.write("speed.n3", "100");
    const auto report = site.json(over_ssh("nightly", "n[1-6]", {"--scan", "quick", "--budget", "1s"}));
    EXPECT_EQ(verdicts_in(report), "n3 healthy");
    EXPECT_EQ(report["actions"][0]["action"], "release");
}

TEST_F(ScanCommand, ABadSwitchShowsInStatusThePlanTheHeatMapAndTheGauges) {
    const std::string topology = files.write("racks.csv", "n[1-4],top,r1\nn[5-8],top,r2\nn[9-12],top,r3\n");
    site.configure("scan: {benchmark: net, duration: 1m}\ntopology: " + topology);
    site(over_ssh("nightly", "n[1-12]"));
    for (const char* node : {"n5", "n6", "n7", "n8"}) files.write(std::string("speed.") + node, "50");
    ASSERT_EQ(site(over_ssh("scan", "n[1-12]")).status, 1);
    EXPECT_EQ(site.json({"status"})["findings"][0]["part"], "top/r2");
    EXPECT_THAT(site({"plan"}).out, HasSubstr("top/r2 is defective"));
    EXPECT_THAT(site({"report", "--out", "-"}).out, HasSubstr(R"("heat":"p")"));
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out,
                HasSubstr(R"(shared_fault{kind="switch",part="top/r2",verdict="defective"} 1)"));
}

TEST_F(ScanCommand, RunsTheRealTcpBenchmarkBetweenAgentsOnThisMachine) {
    site.configure(fmt::format("scan: {{port: {}}}\n", 20000 + ::getpid() % 1000 * 4));
    const auto report = site.json({"scan", "--via", "local", "--nodes", "a,b", "--mode", "full",
                                   "--benchmark", "tcp", "--duration", "200ms"});
    EXPECT_THAT(report["nodes"][0].dump(), HasSubstr("nothing compares with its results"));
    const auto record = nlohmann::json::parse(site({"export", "--format", "records"}).out);
    EXPECT_EQ(record["peer"], "b");
    EXPECT_GT(record["values"][0], 0);
}

}  // namespace
}  // namespace fleetvet
