// `import --format incidents` and `risk`, through the command line.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/program.hpp"
#include "tests/synthetic/incidents.hpp"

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
