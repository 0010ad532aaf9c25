// `plan`, `nightly --budget`, `check --for` and `simulate`, as an operator uses them.

#include <gmock/gmock.h>

#include <csignal>

#include "core/base/text.hpp"
#include "core/base/time.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using testing::verdicts_in;
using Arguments = std::vector<std::string>;
using Json = nlohmann::json;

/// Six nodes that have had one whole night. Taking a node costs an hour, beside which the benchmarks are
/// free.
class Planned : public ::testing::Test {
protected:
    void SetUp() override {
        configure("");
        ASSERT_EQ(site(night({"--fan-out", "1"})).status, 0);  // so that n1 and n2 have the oldest results
        forget_runs();
    }

    void configure(const std::string& plan, const std::string& more = "") const {
        site.configure("check: {suite: brief.yaml}\nplan: {overhead: 1h, random_share: 0, " + plan + "}\n" +
                       more);
    }

    static Arguments night(Arguments more) {
        more.insert(more.begin(), {"nightly", "--via", "ssh", "--nodes", "n[1-6]"});
        return more;
    }

    void forget_runs() const {
        for (char node = '1'; node <= '7'; ++node)
            std::filesystem::remove(files.path(std::string("runs.n") + node));
    }

    /// "n2 defect, n7 new", for the nodes that run with no budget at all.
    [[nodiscard]] std::string due(Arguments more = {}) const {
        more.insert(more.begin(), {"plan", "--budget", "0"});
        const Json plan = site.json(more);
        std::vector<std::string> nodes;
        for (const Json& node : plan["nodes"]) {
            if (node["why"] != "skipped")
                nodes.push_back(node["node"].get<std::string>() + ' ' + node["why"].get<std::string>());
        }
        return join(nodes, ", ");
    }

    void export_policy() const {
        ASSERT_EQ(site({"export", "--format", "policy", "--out", policy}).status, 0);
    }

    /// The exit status, the line, and what ran.
    [[nodiscard]] std::string check_for(const std::string& duration, Arguments more = {}) const {
        forget_runs();
        more.insert(more.begin(), {"check", "--policy", policy, "--node", "n1", "--for", duration});
        const testing::Finished finished = site(more);
        return fmt::format("{} [{}] {}{}", finished.status, site.runs_on("n1"), finished.out,
                           finished.status == 2 ? finished.err : "");
    }

    void edit_policy(const std::function<void(Json&)>& edit) const {
        Json json = Json::parse(platform::read_file(policy));
        edit(json);
        files.write("policy.json", json.dump());
    }

    /// With it `first` finds half of the defects and `second` nothing, whatever they take.
    void use_lopsided_prior(const std::string& more = "") const {
        files.write("prior.yaml",
                    "defective: 10\nweight: 10\nunknown: {percent: 0, duration: 1m}\nbenchmarks: {first: "
                    "{percent: 5}}\n");
        configure("prior: prior.yaml", more);
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
    std::string policy = files.path("policy.json");
};

TEST_F(Planned, ABudgetSkipsNodesWithoutJudgingThemOrRenewingTheirResults) {
    const Json plan = site.json({"plan", "--budget", "2.5"});
    const Json report = site.json(night({"--budget", "2.5", "--max-age", "20d"}));
    EXPECT_EQ(verdicts_in(report), "n1 healthy, n2 healthy");
    EXPECT_EQ(report["plan"]["skipped"], Json({"n3", "n4", "n5", "n6"}));
    EXPECT_EQ(report["plan"]["skipped"], plan["skipped"]);
    EXPECT_EQ(site.runs_on("n2"), "first second late");
    EXPECT_EQ(site.runs_on("n3"), "");
    EXPECT_EQ(site({"judge"}).status, 0);
    EXPECT_EQ(site.json({"plan"})["nodes"][2]["last_measured"], plan["nodes"][2]["last_measured"]);
    EXPECT_TRUE(plan["benchmarks"][0]["timed"]);

    const testing::Finished none = site(night({"--budget", "0"}));
    EXPECT_EQ(none.status, 0);
    EXPECT_THAT(none.out, HasSubstr("Skipped, so neither measured nor judged tonight: n[1-6]"));
}

TEST_F(Planned, NewDefectiveRepairedAndNamedNodesAreDueAndTheirDefectIsLearnedOnce) {
    EXPECT_EQ(due(), "");
    EXPECT_EQ(due({"--nodes", "n[1-7]", "--due", "n4"}), "n4 named, n7 new");
    site.stage("n2", "[ $benchmark != second ] || value=700");
    EXPECT_EQ(site(night({})).status, 1);
    EXPECT_EQ(due(), "n2 defect");
    EXPECT_EQ(verdicts_in(site.json(night({"--budget", "0"}))), "n2 defective");
    const Json plan = site.json({"plan"});
    EXPECT_EQ(plan["known_defects"], 1);
    EXPECT_NEAR(plan["benchmarks"][1]["coverage"].get<double>(), (10 * 0.63 / 10.36 + 1) / 11, 1e-9);

    const std::string log =
        fmt::format("node,start,end,category\nn5,{0},{0},GPU\n", format_time(platform::current_time()));
    ASSERT_EQ(site({"import", "--format", "incidents", files.write("log.csv", log)}).status, 0);
    EXPECT_EQ(due(), "n2 defect, n5 incident");
}

TEST_F(Planned, AChangeThatOneBenchmarkSawMakesTheWholeSuiteDue) {
    site.stage("n3", "part=B");
    ASSERT_EQ(site(night({"--only", "first"})).status, 3);
    EXPECT_EQ(due(), "n3 upgraded");
    EXPECT_THAT(site({"plan", "--budget", "0"}).out, HasSubstr("it has changed: d from A to B"));
    EXPECT_EQ(verdicts_in(site.json(night({"--budget", "0"}))), "n3 healthy");
    EXPECT_EQ(due(), "");
}

TEST_F(Planned, ANodeInDoubtRunsOnlyThatBenchmarkAndIsSaidToBeMeasuredInPart) {
    site.stage("n4", R"([ $benchmark != late ] || { echo '{"outcome":"busy"}'; exit; })");
    ASSERT_EQ(site(night({})).status, 3);
    site.stage("n4", "");
    forget_runs();
    const testing::Finished finished = site(night({"--budget", "0"}));
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(site.runs_on("n4"), "late");
    EXPECT_THAT(finished.out, HasSubstr("Measured in part, and for the rest judged on earlier results: n4"));
}

TEST_F(Planned, AResumedNightKeepsItsPlan) {
    site.stage("n2",
               R"([ $benchmark != late ] || [ -e "$SITE/paused" ] || { touch "$SITE/paused"; sleep 60; })");
    const Arguments command = night({"--budget", "2.5", "--fan-out", "1"});
    testing::Running first = site.start(command);
    site.wait_for_file("paused");
    ::kill(first.pid(), SIGINT);
    first.wait();
    const Json report = site.json(command);
    EXPECT_TRUE(report["resumed"]);
    EXPECT_EQ(verdicts_in(report), "n1 healthy, n2 healthy");
    EXPECT_EQ(site.runs_on("n3"), "");
}

TEST_F(Planned, AJobIsSkippedValidatedOrOutOfReachByItsLength) {
    use_lopsided_prior();
    const auto plan = [&](const char* duration) {
        return site({"plan", "--for", duration, "--nodes", "n[1-2]"}).out;
    };
    EXPECT_THAT(plan("1h"), HasSubstr("Skip validation."));
    EXPECT_THAT(plan("36h"), HasSubstr("Run first. "));
    EXPECT_THAT(plan("30d"), HasSubstr("No benchmarks can bring it under."));
}

TEST_F(Planned, CheckRunsAsMuchAsTheJobsRiskCallsFor) {
    use_lopsided_prior();
    export_policy();
    EXPECT_THAT(check_for("1h"),
                AllOf(StartsWith("0 [first second late] healthy"), HasSubstr("never been checked")));
    const std::string kept = platform::read_file(files.path("state/fleetvet/nodes/n1/last-check.json"));
    EXPECT_THAT(check_for("1h"),
                AllOf(StartsWith("0 [] skipped: no benchmark ran"), HasSubstr("under the threshold of 1%")));
    EXPECT_THAT(check_for("1h", {"--json"}), HasSubstr(R"("skipped":true)"));
    EXPECT_THAT(check_for("3d"), StartsWith("0 [first] healthy: passed first, and skipped the rest"));
    EXPECT_THAT(check_for("1h", {"--job-nodes", "72"}), StartsWith("0 [first] healthy"));
    EXPECT_THAT(check_for("30d"), HasSubstr("nothing can reach the threshold"));
    EXPECT_EQ(platform::read_file(files.path("state/fleetvet/nodes/n1/last-check.json")), kept);

    site.machine.files.write("proc/sys/kernel/random/boot_id", "second");
    EXPECT_THAT(check_for("1h"), AllOf(StartsWith("0 [first] healthy"), HasSubstr("rebooted")));
    edit_policy(
        [](Json& json) { json["created"] = format_time(platform::current_time() - std::chrono::days{3}); });
    EXPECT_THAT(check_for("1h"),
                AllOf(StartsWith("0 [first] healthy"), HasSubstr("the policy is 3 days old")));
    edit_policy([](Json& json) { json.erase("jobs"); });
    EXPECT_THAT(check_for("1h"), AllOf(StartsWith("0 [first] healthy"), HasSubstr("no risks")));
}

TEST_F(Planned, ALargeJobGetsWhatIsWorthItsTimeAndCheckRemembersWhatItPassed) {
    files.write("prior.yaml",
                "defective: 10\nweight: 10\nunknown: {percent: 0, duration: 1m}\nbenchmarks: {first: "
                "{percent: 9}}\n");
    configure("prior: prior.yaml");
    export_policy();
    ASSERT_THAT(check_for("1h"), StartsWith("0 [first second late]"));
    // As if all of it had been ten days ago, and `second` were a slow way to find most of the rest.
    const std::string then = format_time(platform::current_time() - std::chrono::days{10});
    edit_policy([&](Json& json) {
        json["jobs"]["nodes"]["n1"]["measured"] = then;
        json["jobs"]["kinds"][0]["finds"][1] = 0.9;
        json["jobs"]["benchmarks"][1]["seconds"] = 7200;
    });
    const std::string kept = "state/fleetvet/nodes/n1/last-check.json";
    Json last = Json::parse(platform::read_file(files.path(kept)));
    last["passed_full"] = then;
    files.write(kept, last.dump());
    EXPECT_THAT(check_for("1d", {"--job-nodes", "300"}), StartsWith("0 [first] healthy"));
    EXPECT_THAT(check_for("3d", {"--job-nodes", "300"}), StartsWith("0 [first second] healthy"));
    EXPECT_THAT(check_for("3d", {"--job-nodes", "300"}), StartsWith("0 [first] healthy"));
}

TEST_F(Planned, IncidentsThatNoBenchmarkForesawLowerWhatAPlanPromises) {
    const auto findable = [&] {
        return site.json({"plan", "--for", "1h", "--nodes", "n1"})["findable"].get<double>();
    };
    const auto strike = [&](const char* node, Time time) {
        const std::string log =
            fmt::format("node,start,end,category\n{1},{0},{0},GPU\n", format_time(time), node);
        ASSERT_EQ(site({"import", "--format", "incidents", files.write("log.csv", log)}).status, 0);
    };
    strike("n4", platform::current_time() - std::chrono::days{1});  // before it was ever measured
    EXPECT_EQ(findable(), 1);
    strike("n5", platform::current_time());
    EXPECT_NEAR(findable(), 10.0 / 11, 1e-9);
    configure("findable: 0.4");
    EXPECT_EQ(findable(), 0.4);
}

TEST_F(Planned, CheckNeverSkipsPastADefectOrADoubt) {
    use_lopsided_prior();
    export_policy();
    ASSERT_THAT(check_for("1h"), StartsWith("0 "));
    for (const auto& [code, status] :
         {std::pair("value=700", "1 "), {R"(echo '{"outcome":"busy"}'; exit)", "3 "}}) {
        site.stage("n1", code);
        EXPECT_THAT(check_for("3d"), StartsWith(status));
        EXPECT_THAT(check_for("1h"), StartsWith(status));
        site.stage("n1", "");
        EXPECT_THAT(check_for("1h"), StartsWith("0 [first second late]"));
        EXPECT_THAT(check_for("1h"), StartsWith("0 [] skipped"));
    }
    // The fleet job finds it from another user's state, and holds nothing.
    site.stage("n1", "[ $benchmark != late ] || value=700");
    ASSERT_EQ(site(night({})).status, 1);
    export_policy();
    EXPECT_THAT(check_for("1h"), AllOf(StartsWith("1 "), HasSubstr("by the policy, it is defective")));
}

TEST_F(Planned, CheckAfterAnIncidentRunsTheFullSuiteOnce) {
    export_policy();
    ASSERT_THAT(check_for("1h"), StartsWith("0 "));
    const std::string log =
        fmt::format("node,start,end,category\nn1,{0},{0},GPU\n", format_time(platform::current_time()));
    ASSERT_EQ(site({"import", "--format", "incidents", files.write("log.csv", log)}).status, 0);
    export_policy();
    EXPECT_THAT(check_for("1h"),
                AllOf(StartsWith("0 [first second late]"), HasSubstr("came back from an incident")));
    export_policy();
    EXPECT_THAT(check_for("1m"), StartsWith("0 [] skipped"));  // so soon after it, an hour is risky
    edit_policy([](Json& json) { json["jobs"]["nodes"]["n1"]["hazards"] = Json::array(); });
    EXPECT_THAT(check_for("1h"), AllOf(StartsWith("2 []"), HasSubstr("hazards of 'n1'")));
}

TEST(Simulate, LabelsWhatIsSyntheticAndCitesThePaper) {
    const testing::Operator fleetvet;
    const Arguments small{"simulate", "--cluster-size", "70", "--duration", "5d", "--history",
                          "20d",      "--seeds",        "2"};
    const testing::Finished finished = fleetvet(small);
    EXPECT_THAT(finished.out, AllOf(HasSubstr("Jobs: a synthetic queue"), HasSubstr("Incidents: synthetic"),
                                    HasSubstr("22.61 ×"), HasSubstr("traces are private"),
                                    HasSubstr("equal-risk"), HasSubstr("Slow nodes: synthetic")));
    EXPECT_FALSE(std::filesystem::exists(fleetvet.files.path("state/fleetvet/fleetvet.db")));

    Arguments replay = small;
    replay.insert(replay.end(),
                  {"--json", "--jobs",
                   fleetvet.files.write("jobs.csv", "submission_time,duration,num_gpu\n0,36000,1\n"),
                   "--scenario", "paper", "--incidents",
                   fleetvet.files.write(
                       "log.csv",
                       "node,start,end\na,2026-01-01,2026-01-02\nb,2026-01-23,2026-01-24\na,2026-02-01,\n")});
    const Json json = Json::parse(fleetvet(replay).out);
    EXPECT_EQ(json["nodes"], 70);
    EXPECT_EQ(json["policies"][0]["incidents"]["mean"], 1);
    EXPECT_EQ(json["policies"][1]["preempted"]["mean"], 1);
    EXPECT_EQ(json["replay"]["incidents"], 2);
}

TEST(Simulate, RecommendsSettingsThatTheConfigTakesOrSaysThatThereIsNoGain) {
    const testing::Operator fleetvet;
    const std::string log =
        fleetvet.files.write("log.csv", "node,start,end\na,2026-01-01,2026-01-02\nb,2026-01-07,2026-01-08\n");
    const std::string jobs =
        fleetvet.files.write("jobs.csv", "submission_time,duration,num_gpu\n0,90000,1\n");
    Arguments command{"simulate", "--recommend",    "--incidents", log,       "--jobs",
                      jobs,       "--cluster-size", "16",          "--seeds", "2"};
    EXPECT_THAT(fleetvet(command).out,
                AllOf(HasSubstr("16 nodes for 3 days"), HasSubstr("with 1 times their GPUs"),
                      HasSubstr("There is no measurable gain")));

    std::string scenario = platform::read_file(testing::source_folder() / "configs/scenarios/cautious.yaml");
    for (const auto& [from, to] : {std::pair<std::string, std::string>("every: 238d", "every: 30d"),
                                   {"[1.3, 1.6, 1.7, 4.8, 12.7]", "[50]"},
                                   {"slow_every: 240d", "slow_every: 30d"}})
        scenario.replace(scenario.find(from), from.size(), to);
    const std::size_t second = scenario.find("    host-device-copy");
    scenario.erase(second, scenario.find("\nperiodic") - second);
    command.back() = "6";
    command.insert(command.end(), {"--json", "--scenario", fleetvet.files.write("ours.yaml", scenario)});
    const Json advice = Json::parse(fleetvet(command).out);
    ASSERT_TRUE(advice["measurable_gain"]);
    const std::string config = fleetvet.files.write("pasted.yaml", advice["config"].get<std::string>());
    const Json night = Json::parse(fleetvet({"plan", "--config", config, "--nodes", "a", "--json"}).out);
    EXPECT_NEAR(night["budget_node_hours"].get<double>(), advice["budget_node_hours"].get<double>(), 1e-6);
}

TEST(Plan, BadUsageNamesItsCure) {
    const testing::Operator fleetvet;
    const std::string log =
        fleetvet.files.write("log.csv", "node,start,end\na,2026-01-01,2026-01-02\nb,2026-01-05,\n");
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{"plan", "--for", "12h"}, "--nodes"},
        {{"plan", "--for", "12", "--nodes", "a"}, "--for: '12' is not a duration"},
        {{"plan", "--for", "1h", "--nodes", "a", "--threshold", "5"}, "such as 0.01 or 1%"},
        {{"plan", "--budget", "lots"}, "node-hours such as 40"},
        {{"plan", "--nodes", "a", "--due", "b"}, "not among the nodes"},
        {{"check", "--for", "1h", "--cached"}, "cannot go with --cached"},
        {{"simulate", "--scenario", "papr"}, "did you mean 'paper'"},
        {{"simulate", "--recommend", "--seeds", "1"}, "raise --seeds"},
        {{"simulate", "--recommend", "--budget", "4"}, "give neither"},
        {{"simulate", "--incidents", log}, "span 4.0 days"}};
    for (const auto& [arguments, cure] : cases) {
        const testing::Finished finished = fleetvet(arguments);
        EXPECT_EQ(finished.status, 2) << cure;
        EXPECT_THAT(finished.err, HasSubstr(cure));
    }
}

}  // namespace
}  // namespace fleetvet
