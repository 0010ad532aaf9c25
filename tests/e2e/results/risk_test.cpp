// `import` of incidents and jobs, and `risk`, through the command line.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/program.hpp"
#include "tests/synthetic/incidents.hpp"
#include "tests/synthetic/jobs.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Texts = std::vector<std::string>;

nlohmann::json json_of(const Operator& fleetvet, Texts arguments) {
    arguments.emplace_back("--json");
    const Finished finished = fleetvet(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return nlohmann::json::parse(finished.out);
}

/// Imports a synthetic log as it would have been exported on `day`.
nlohmann::json import_as_of(const Operator& fleetvet, double day) {
    const IncidentProcess process{.nodes = 100, .days = 200, .rate = 0.01, .relapse = 0.5, .repair_days = 3};
    std::string text = "node,start,end,category\n";
    for (const Incident& one : synthetic_incidents(process, 1).incidents) {
        if (one.start > on_day(day)) continue;
        text += fmt::format("{},{},{},{}\n", one.node, format_time(one.start),
                            one.end > on_day(day) ? "" : format_time(one.end), one.category);
    }
    return json_of(fleetvet, {"import", fleetvet.files.write("log.csv", text), "--nodes", "n[0-99]",
                              "--since", format_time(log_start)});
}

TEST(RiskCommand, ShowsThePastAsItWouldHaveThen) {
    const Operator then;
    const Operator later;
    import_as_of(then, 100);
    import_as_of(later, 200);
    const std::string at = format_time(on_day(100));
    EXPECT_EQ(json_of(later, {"risk", "fit"})["model"], "blend");
    const auto shown = json_of(then, {"risk", "show", "--at", at});
    ASSERT_EQ(shown["nodes"].size(), 100);
    EXPECT_EQ(json_of(later, {"risk", "show", "--at", at, "--horizon", "24h"}), shown);
    EXPECT_EQ(json_of(later, {"risk", "fit", "--until", at})["version"], 2);
    EXPECT_EQ(json_of(later, {"risk", "show", "--at", at})["nodes"], shown["nodes"]);
    EXPECT_THAT(later({"risk", "show", "--at", at}).out,
                AllOf(HasSubstr("repaired"), HasSubstr("--all"), HasSubstr("Down: n")));

    const auto again = import_as_of(then, 200);
    EXPECT_GT(again["ended"], 0);
    EXPECT_EQ(json_of(then, {"risk", "backtest", "--until", at}), json_of(later, {"risk", "backtest"}));
    EXPECT_THAT(later({"risk", "backtest"}).out,
                AllOf(HasSubstr("blend *"), HasSubstr("cox-time"), HasSubstr("incident count")));
}

TEST(RiskCommand, SaysWhenItHasOnlyThePrior) {
    const Operator fleetvet;
    EXPECT_THAT(fleetvet({"risk", "fit"}).out, HasSubstr("the prior"));
    const auto shown = json_of(fleetvet, {"risk", "show", "--nodes", "a,b"});
    EXPECT_EQ(shown["fit"]["prior"], true);
    EXPECT_NEAR(shown["nodes"][1]["probability"], 0.005, 1e-4);
    EXPECT_THAT(fleetvet({"risk", "backtest"}).err, HasSubstr("no incidents"));
    EXPECT_THAT(fleetvet({"risk", "shwo"}).err, HasSubstr("did you mean 'show'"));
    EXPECT_THAT(fleetvet({"risk", "fit", "--at", "2025-01-01"}).err, HasSubstr("takes no --at"));
}

TEST(RiskCommand, AnEndBeforeItsStartStopsTheImport) {
    const Operator fleetvet;
    const std::string path = fleetvet.files.write(
        "log.csv", "node,start,end,category\na,2025-01-01,2025-01-02,x\nb,2025-01-02,2025-01-01,x\n");
    const Finished refused = fleetvet({"import", "--format", "incidents", path});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("log.csv:3"));
    const Finished rest = fleetvet({"import", path, "--skip-bad"});
    EXPECT_THAT(rest.out, HasSubstr("Stored 1 incident"));
    EXPECT_THAT(rest.err, HasSubstr("--nodes"));
}

/// On 16 nodes, of which n3 ends most of its jobs from day 30 on.
std::vector<FinishedJob> jobs_with_an_offender() {
    return synthetic_jobs(drawn_trace(1500, 1), {.nodes = 16, .users = 10, .offenders = {{3, 0.9, 30}}}, 1);
}

Texts offenders_of(const Operator& fleetvet, const Texts& options = {}) {
    Texts arguments{"risk", "offenders"};
    arguments.insert(arguments.end(), options.begin(), options.end());
    Texts names;
    const auto ranking = json_of(fleetvet, arguments);
    for (const auto& node : ranking.at("offenders")) names.push_back(node["node"]);
    return names;
}

TEST(RiskOffenders, RaiseTheRiskWithNoIncidentLogAndHoldNobody) {
    const Operator fleetvet;
    const std::vector<FinishedJob> jobs = jobs_with_an_offender();
    const std::string first = fleetvet.files.write("first.txt", sacct_text(std::span(jobs).first(1000)));
    const std::string last = fleetvet.files.write("last.txt", sacct_text(std::span(jobs).last(1000)));
    EXPECT_EQ(json_of(fleetvet, {"import", first})["stored"], 1000);
    EXPECT_THAT(fleetvet({"import", last}).out, HasSubstr("Stored 500; 500 already in the store"));

    EXPECT_EQ(offenders_of(fleetvet), Texts{"n3"});
    EXPECT_EQ(offenders_of(fleetvet, {"--at", format_time(on_day(30))}), Texts{});
    const auto nodes = json_of(fleetvet, {"risk", "show"})["nodes"];
    ASSERT_EQ(nodes.size(), 16);
    EXPECT_EQ(nodes[0]["node"], "n3");
    EXPECT_GT(nodes[0]["probability"], 1.5 * nodes[1]["probability"].get<double>());
    EXPECT_THAT(nodes[0]["reasons"][0]["message"].get<std::string>(), HasSubstr("a repeat offender"));
    const auto plan = json_of(fleetvet, {"plan", "--for", "24h", "--nodes", "n3"});
    EXPECT_EQ(plan["nodes"][0]["probability"], nodes[0]["probability"]);
    EXPECT_THAT(fleetvet({"node", "list"}).out, HasSubstr("No node is held"));
}

TEST(RiskOffenders, FollowRenamingRetiringAndRepairs) {
    const Operator fleetvet;
    json_of(fleetvet, {"import", fleetvet.files.write("jobs.txt", sacct_text(jobs_with_an_offender()))});
    json_of(fleetvet, {"node", "rename", "n3", "new3"});
    EXPECT_EQ(offenders_of(fleetvet), Texts{"new3"});

    json_of(fleetvet, {"import", fleetvet.files.write("log.csv", fmt::format("node,start,end\nnew3,{},{}\n",
                                                                             format_time(on_day(70)),
                                                                             format_time(on_day(71))))});
    EXPECT_EQ(offenders_of(fleetvet, {"--at", format_time(on_day(70.5))}), Texts{"new3"});
    EXPECT_THAT(fleetvet({"risk", "offenders"}).out,
                AllOf(HasSubstr("recovered"), HasSubstr("repaired on 2025-03-13")));

    json_of(fleetvet, {"node", "retire", "new3", "--reason", "sold"});
    const auto ranking = json_of(fleetvet, {"risk", "offenders", "--all"});
    EXPECT_EQ(ranking["offenders"].size(), 0);
    EXPECT_EQ(ranking["others"].size(), 15);
}

TEST(RiskOffenders, PruningKeepsTheJobsThatTheyRestOn) {
    const Operator fleetvet;
    std::vector<FinishedJob> jobs;
    for (const double day : {1, 2, 100, 180})
        jobs.push_back({.id = "1", .user = "u", .nodes = "n1", .start = on_day(day), .end = on_day(day)});
    json_of(fleetvet, {"import", fleetvet.files.write("jobs.txt", sacct_text(jobs))});
    const Texts prune{"prune", "--delete", "--until", format_time(on_day(150)), "--apply"};
    EXPECT_EQ(json_of(fleetvet, prune)["jobs"], 2);
    EXPECT_EQ(json_of(fleetvet, prune)["jobs"], 0);
    EXPECT_EQ(json_of(fleetvet, {"risk", "offenders", "--since", format_time(log_start)})["jobs"], 2);
    EXPECT_THAT(fleetvet({"risk", "offenders", "--at", format_time(on_day(50))}).err,
                HasSubstr("no jobs that ended"));
}

TEST(RiskCommand, MeetsItsTargetsOnTheRealTrace) {
    const auto path = public_data("incidents/fault_trace.json");
    if (!path) GTEST_SKIP() << "the InfiniteHBD trace is not here";
    const Operator fleetvet;
    const auto imported =
        json_of(fleetvet, {"import", *path, "--since", "2024-03-30", "--nodes", "never[1-169]"});
    EXPECT_EQ(imported["stored"], 584);
    EXPECT_EQ(imported["nodes"], 400);
    const auto backtest = json_of(fleetvet, {"risk", "backtest", "--until", "2024-09-20"});
    const auto& models = backtest["models"];
    const auto chosen =
        std::ranges::find_if(models, [](const nlohmann::json& model) { return model["chosen"].get<bool>(); });
    ASSERT_NE(chosen, models.end());
    EXPECT_GE((*chosen)["auc"], 0.66);
    ASSERT_EQ(backtest["rules"].size(), 4);
    for (const auto& rule : backtest["rules"]) EXPECT_GE((*chosen)["auc"], rule["auc"].get<double>() - 0.01);
    EXPECT_GE((*chosen)["riskiest_tenth"], 0.3);
    EXPECT_LT((*chosen)["calibration"], 1.6);
    EXPECT_GT((*chosen)["calibration"], 1 / 1.6);
}

}  // namespace
}  // namespace fleetvet::testing
