#include <fmt/core.h>
#include <gmock/gmock.h>

#include "platform/files.hpp"
#include "tests/report/embedded.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::HasSubstr;

/// Two imported runs of eight nodes: n1 is slow in the first, and n2 in the second.
class ReportCommand : public ::testing::Test {
protected:
    void SetUp() override {
        std::string table = "node,time,benchmark,metric,better,value\n";
        for (int day = 1; day <= 2; ++day) {
            for (int node = 1; node <= 8; ++node) {
                table +=
                    fmt::format("n{0},2026-03-0{1},a,rate,higher,{2}\nn{0},2026-03-0{1},b,rate,higher,{3}\n",
                                node, day, node == day ? 500 : 1000 + node, 1000 + node);
            }
        }
        ASSERT_EQ(fleetvet({"import", fleetvet.files.write("results.csv", table), "--db", db}).status, 0);
    }

    [[nodiscard]] Finished report(std::vector<std::string> arguments) const {
        arguments.insert(arguments.begin(), {"report", "--db", db});
        return fleetvet(arguments);
    }

    Operator fleetvet;
    std::string db = fleetvet.files.path("results.db");
};

TEST_F(ReportCommand, SaysWhatChangedBetweenImportedRunsWithoutLearn) {
    const std::string out = fleetvet.files.path("out.html");
    const Finished run = report({"--out", out, "--json"});
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(json::parse(run.out)["defective"], 1);
    EXPECT_EQ(json::parse(run.out)["bytes"], fs::file_size(out));
    const Embedded page(platform::read_file(out));
    EXPECT_EQ(page.summary["synthetic"], false);
    EXPECT_EQ(page.node("n1")["past"], "d");
    EXPECT_EQ(page.node("n1")["verdict"], "healthy");
    EXPECT_EQ(page.node("n2")["past"], "h");
    EXPECT_EQ(page.node("n2")["verdict"], "defective");
}

TEST_F(ReportCommand, APartOrThePastIsLabelledAsSuch) {
    const Embedded then(report({"--out", "-", "--at", "2026-03-01T12:00:00Z"}).out);
    EXPECT_EQ(then.node("n1")["verdict"], "defective");
    EXPECT_EQ(then.summary["runs"].size(), 0);
    EXPECT_THAT(then.summary["notes"].dump(), HasSubstr("as it was at 2026-03-01T12"));

    const Embedded part(report({"--out", "-", "--nodes", "n[1-2]", "--benchmark", "b"}).out);
    EXPECT_EQ(part.summary["nodes"].size(), 2);
    EXPECT_EQ(part.summary["benchmarks"], json({"b"}));
    EXPECT_EQ(part.node("n1")["past"], "h");
    EXPECT_THAT(part.summary["notes"].dump(), HasSubstr("Only these benchmarks"));
}

TEST_F(ReportCommand, ChangesCanBeToldSinceBeforeTheFirstResult) {
    const Finished run = report({"--out", "-", "--changes-since", "2020-01-01"});
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(Embedded(run.out).node("n1")["past"], ".");
}

TEST_F(ReportCommand, NeverReplacesTheStore) {
    const std::string before = platform::read_file(db);
    const Finished run = report({"--out", db});
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr("is the store itself"));
    EXPECT_EQ(platform::read_file(db), before);
}

TEST(Demo, FindsWhatItPlantedAndLeavesTheUsersStoreAlone) {
    const Operator fleetvet;
    const std::string own = fleetvet.files.path("own.db");
    const Finished run = fleetvet({"demo", "--json", "--db", own, "--dir", fleetvet.files.path("demo")});
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_FALSE(fs::exists(own));
    const json result = json::parse(run.out);
    EXPECT_EQ(result["synthetic"], true);
    std::map<std::string, std::string> nodes;
    for (const json& node : result["nodes"])
        nodes[node["verdict"]] += node["node"].get<std::string>().substr(4);
    EXPECT_EQ(nodes["defective"], "-017-042-051-058-066");
    EXPECT_EQ(nodes["suspect"], "-009-075-076-077-078-079-080-081-082");
    EXPECT_EQ(nodes["inconclusive"], "-090");
    ASSERT_EQ(result["loop"].size(), 3);
    ASSERT_EQ(result["loop"][0]["told"].size(), 1);
    EXPECT_THAT(result["loop"][0].dump(), ::testing::ContainsRegex("repaired.*bus.*held.*reboot.*released"));
    EXPECT_THAT(result["loop"][1].dump(), ::testing::ContainsRegex("lost 2 times.*held.*ticket"));
    EXPECT_THAT(result["loop"][2].dump(), HasSubstr("released"));
    EXPECT_THAT(platform::read_file(result["evidence"].get<std::string>()), HasSubstr("SYNTHETIC"));

    const Embedded page(platform::read_file(result["report"].get<std::string>()));
    EXPECT_EQ(page.node("demo-017")["past"], "hhhh." + std::string(17, 'h') + "dddddd");  // '.' is a retest
    EXPECT_TRUE(page.node("demo-017").contains("held"));
    EXPECT_FALSE(page.node("demo-033").contains("held"));
    const Embedded again(fleetvet({"report", "--config", result["config"], "--out", "-"}).out);
    EXPECT_EQ(again.summary["synthetic"], true);
    EXPECT_EQ(again.summary["nodes"], page.summary["nodes"]);
}

TEST(Demo, RefusesAFolderThatIsInUse) {
    const Operator fleetvet;
    const std::string config = fleetvet.files.write("site/config.yaml", "mine");
    const Finished run = fleetvet({"demo", "--dir", fleetvet.files.path("site")});
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr("is not empty"));
    EXPECT_EQ(platform::read_file(config), "mine");
}

}  // namespace
}  // namespace fleetvet::testing
