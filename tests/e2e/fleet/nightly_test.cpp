// `nightly`, `status` and `release`, as an operator uses them.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "platform/files.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::verdicts_in;
using Arguments = std::vector<std::string>;

class Nightly : public ::testing::Test {
protected:
    static Arguments over_ssh(const std::string& nodes, const Arguments& more = {}) {
        Arguments arguments{"nightly", "--via", "ssh", "--nodes", nodes};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return arguments;
    }

    /// Makes n1 stop inside its second benchmark until the file `go` exists.
    void pause_in_second() const {
        site.stage(
            "n1",
            R"(if [ $benchmark = second ]; then touch "$SITE/paused"; until [ -e "$SITE/go" ]; do sleep 0.02; done; fi)");
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
};

TEST_F(Nightly, FindsTheAgentWhoseRealBenchmarkIsReallySlowed) {
    // The slowed one shares its cores with busy loops, which end with the benchmark.
    const std::string script = files.write("gemm.sh", R"(if [ "$FLEETVET_NODE" = n4 ]; then
    for _ in $(seq $((12 * $(nproc)))); do while :; do :; done & done
fi
exec "$1" cpu-gemm precisions=fp32 min_steps=5 max_steps=5
)");
    const std::string suite = files.write(
        "real.yaml", fmt::format("settle: 0s\nbenchmarks: [{{name: gemm, command: [sh, {}, {}]}}]", script,
                                 (testing::build_folder() / "libexec/fleetvet/fleetvet-host").string()));
    site.configure("min_deviation: 0.4\n");
    const auto report = site.json({"nightly", "--via", "local", "--nodes", "n[1-8]", "--suite", suite});
    const auto& slowed = report["nodes"][3];
    ASSERT_EQ(slowed["verdict"], "defective") << report;
    EXPECT_TRUE(slowed["findings"][0]["confirmed"]);
    EXPECT_LT(slowed["findings"][0]["deviation"], -0.5);
    // The others are really measured too, on a machine that may be shared.
    EXPECT_GE(
        std::ranges::count(report["nodes"], "healthy", [](const auto& node) { return node["verdict"]; }), 5)
        << report;
}

TEST_F(Nightly, AloneItTakesABaselineAndSaysThatThereIsNoFleet) {
    const testing::Finished first = site({"nightly", "--node", "solo"});
    EXPECT_EQ(first.status, 0) << first.out << first.err;
    EXPECT_THAT(first.out, AllOf(HasSubstr("no fleet to compare with"), HasSubstr("1 healthy")));
    EXPECT_EQ(site.runs_on("solo"),
              "first second late first second late first second late first second late");
    site.stage("solo", "[ $benchmark != late ] || value=600");
    const auto second = site.json({"nightly", "--node", "solo"});
    EXPECT_EQ(verdicts_in(second), "solo defective");
    EXPECT_EQ(second["nodes"][0]["findings"][0]["against"], "history");
}

TEST_F(Nightly, ADefectIsRerunAndSkipsLaterPhasesWhileAHiccupIsCleared) {
    site.stage("n2", "[ $benchmark != second ] || value=700");
    site.stage("n5", R"sh([ "$(wc -l < "$SITE/runs.n5")" -gt 1 ] || value=700)sh");
    const testing::Finished night = site(over_ssh("n[1-8]"));
    EXPECT_EQ(night.status, 1);
    EXPECT_THAT(night.out,
                AllOf(HasSubstr("1 defective, 7 healthy"), HasSubstr("would hold n2"), HasSubstr("--act")));
    EXPECT_EQ(site.runs_on("n1"), "first second late");
    EXPECT_EQ(site.runs_on("n2"), "first second second");
    EXPECT_EQ(site.runs_on("n5"), "first second first late");
    EXPECT_TRUE(site.json({"status"})["held"].empty());
}

TEST_F(Nightly, HoldsAndReleasesThroughTheSitesCommandsUntilTheNodeFlaps) {
    site.configure(R"(quarantine:
  hold: [sh, -c, 'printf %s "$1" > "$SITE/held.$FLEETVET_NODE"', sh, "{reason}"]
  release: [sh, -c, 'rm "$SITE/held.$1"', sh, "{node}"]
)");
    for (int round = 1; round <= 3; ++round) {
        site.stage("n2", "value=700");
        EXPECT_EQ(site(over_ssh("n[1-6]", {"--act"})).status, 1);
        EXPECT_THAT(platform::read_file(files.path("held.n2")),
                    ::testing::StartsWith("fleetvet: d first rate is 30% below"));
        EXPECT_EQ(site({"release", "n2"}).status, 1);
        site.stage("n2", "");
        EXPECT_EQ(site.json(over_ssh("n2", {"--act"}))["actions"][0]["action"],
                  round < 3 ? "release" : "leave");
    }
    EXPECT_EQ(site.json({"status"})["held"][0]["node"], "n2");
    EXPECT_EQ(site({"release", "n2", "--force", "--dry-run"}).out, "would release n2: by force\n");
    EXPECT_TRUE(fs::exists(files.path("held.n2")));
    EXPECT_EQ(site({"release", "n2", "--force"}).status, 0);
    EXPECT_FALSE(fs::exists(files.path("held.n2")));
    EXPECT_THAT(site({"status", "--audit"}).out,
                AllOf(HasSubstr("hold n2 via command"), HasSubstr("evidence: d first rate")));
}

TEST_F(Nightly, TheBreakerStopsAMassDrainUntilItIsRaised) {
    site.configure("quarantine: {act: true, hold: ['true'], release: ['true']}");
    for (const char* node : {"n1", "n2"}) site.stage(node, "value=700");
    EXPECT_THAT(site(over_ssh("n[1-9]")).out, HasSubstr("NOT held n[1-2]: circuit breaker"));
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out,
                HasSubstr("fleetvet_night_blocked_holds 2\n"));
    EXPECT_THAT(site(over_ssh("n[1-9]", {"--max-holds", "2"})).out, HasSubstr("\nheld n[1-2]"));
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out,
                HasSubstr("fleetvet_node_held{node=\"n2\"} 1\n"));
}

TEST_F(Nightly, ALostNodeIsInconclusiveHoweverHealthyItWasAndHoldsUpNoOther) {
    ASSERT_EQ(site(over_ssh("n[1-7]")).status, 0);
    site.configure("nightly: {silence: 3s}");
    site.stage_connection("n1", "echo 'ssh: No route to host' >&2; exit 255");
    site.stage_connection("n2", "exec sleep 600");
    site.stage_connection("n3", R"(sh -c "$3" | head -n 3; exit 255)");
    const testing::Finished night = site(over_ssh("n[1-7]"));
    EXPECT_EQ(night.status, 3);
    EXPECT_THAT(night.out, AllOf(HasSubstr("No route to host"), HasSubstr("said nothing for 3 s"),
                                 HasSubstr("it was cut off"), HasSubstr("3 inconclusive, 4 healthy")));
    EXPECT_THAT(site({"judge"}).out, HasSubstr("3 inconclusive, 4 healthy"));
    for (const char* node : {"n1", "n2", "n3"}) site.stage_connection(node, "");
    EXPECT_EQ(site(over_ssh("n[1-3]")).status, 0);
}

TEST_F(Nightly, TheOneNodeThatWasReachedDoesNotPassOnItsOwnPast) {
    for (const char* node : {"n2", "n3"}) site.stage_connection(node, "exit 255");
    EXPECT_EQ(verdicts_in(site.json(over_ssh("n[1-3]"))),
              "n1 inconclusive, n2 inconclusive, n3 inconclusive");
}

TEST_F(Nightly, AKilledControllerResumesWithoutRepeatingOrLosingWork) {
    pause_in_second();
    testing::Running killed = site.start(over_ssh("n[1-5]", {"--fan-out", "1"}));
    site.wait_for_file("paused");
    EXPECT_THAT(site(over_ssh("n[1-5]")).err,
                HasSubstr("another `fleetvet nightly`, `scan` or `accept` is using the store"));
    ::kill(killed.pid(), SIGKILL);
    killed.wait();
    files.write("go", "");
    const auto report = site.json(over_ssh("n[1-5]", {"--fan-out", "1"}));
    EXPECT_TRUE(report["resumed"]);
    EXPECT_EQ(verdicts_in(report), "n1 healthy, n2 healthy, n3 healthy, n4 healthy, n5 healthy");
    EXPECT_EQ(site.runs_on("n1"), "first second second late");  // only the one that was cut short
    const std::string stored = site({"export"}).out;
    EXPECT_EQ(std::ranges::count(stored, '\n'), 5 * 3);
    EXPECT_FALSE(site.json(over_ssh("n[1-5]"))["resumed"]);
}

TEST_F(Nightly, ResultsThatNeverArrivedComeFromTheSpoolAndThenLeaveIt) {
    site.stage_connection("n1", R"(sh -c "$3" > /dev/null; exit 255)");
    EXPECT_EQ(site(over_ssh("n[1-5]")).status, 3);
    site.stage_connection("n1", "");
    EXPECT_EQ(site(over_ssh("n[1-5]")).status, 0);
    const std::string stored = site({"export", "--format", "csv"}).out;
    std::size_t firsts = 0;
    for (std::size_t at = 0; (at = stored.find("\nn1,d,first,", at + 1)) != std::string::npos;) ++firsts;
    EXPECT_EQ(firsts, 2);
    for (const auto& entry : fs::directory_iterator(files.path("state/fleetvet/nodes/n1"))) {
        EXPECT_THAT(platform::read_file(entry.path()), Not(HasSubstr("first")));
    }
}

TEST_F(Nightly, CtrlCKeepsWhatWasMeasuredAndCallsNothingHealthy) {
    pause_in_second();
    testing::Running night = site.start(over_ssh("n[1-5]"));
    site.wait_for_file("paused");
    ::kill(night.pid(), SIGINT);
    const testing::Finished finished = night.wait();
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.out, AllOf(HasSubstr("5 inconclusive"), HasSubstr("The same command resumes it")));
    EXPECT_THAT(site({"export", "--format", "csv"}).out, HasSubstr("\nn1,d,first,"));
}

TEST_F(Nightly, NamesAndPathsStayText) {
    const fs::path program = files.path("it's $(here)/fleetvet");
    fs::create_directories(program.parent_path());
    fs::create_symlink(testing::build_folder() / "bin/fleetvet", program);
    const std::string nodes = files.write("nodes", "n[1-3] slots=8 # racked\r\nn4:8\n-oProxyCommand\na;b\n");
    const auto report = site.json(over_ssh('@' + nodes, {"--agent", program}));
    EXPECT_EQ(
        verdicts_in(report),
        "-oProxyCommand inconclusive, a;b inconclusive, n1 healthy, n2 healthy, n3 healthy, n4 healthy");
    EXPECT_THAT(report["nodes"][0]["findings"].dump(), HasSubstr("not a host name"));
}

TEST_F(Nightly, TakesItsNodesFromAnInventory) {
    const std::string inventory = files.write("hosts", "login\n[gpus]\nn[1:4]\n");
    EXPECT_EQ(
        verdicts_in(site.json({"nightly", "--via", "ssh", "--inventory", inventory, "--group", "gpus"})),
        "n1 healthy, n2 healthy, n3 healthy, n4 healthy");
}

TEST_F(Nightly, BadUsageIsRefusedBeforeAnythingRuns) {
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{"nightly", "--nodes", "n1"}, "--via"},
        {{"nightly", "--via", "slrum"}, "did you mean 'slurm'"},
        {{"nightly", "--via", "ssh"}, "needs --nodes"},
        {over_ssh("n1", {"--act"}), "cannot hold a node"},
        {over_ssh("n1", {"--only", "frist"}), "did you mean 'first'"},
        {over_ssh("n[1"), "unmatched bracket"}};
    for (const auto& [arguments, message] : cases) {
        const testing::Finished finished = site(arguments);
        EXPECT_EQ(finished.status, 2) << message;
        EXPECT_THAT(finished.err, HasSubstr(message));
    }
    EXPECT_EQ(site.runs_on("n1"), "");
    site.configure("quarantine:\n  max_hold: 3");
    EXPECT_THAT(site({"status"}).err, AllOf(HasSubstr("site.yaml:3"), HasSubstr("did you mean 'max_holds'")));
}

}  // namespace
}  // namespace fleetvet
