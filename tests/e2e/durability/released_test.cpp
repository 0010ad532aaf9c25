// What each release stored still opens whole. tests/fixtures/make says what was put there.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "agent/remote/protocol.hpp"
#include "agent/remote/spool.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "platform/files.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::HasSubstr;

std::vector<json> objects_in(const std::string& lines) {
    std::vector<json> objects;
    for (const std::string& line : split(trim(lines), '\n')) objects.push_back(json::parse(line));
    return objects;
}

class Released : public ::testing::TestWithParam<const char*> {
protected:
    void SetUp() override {
        const Finished unpacked = Running({"gzip", "-dc", folder / "store.db.gz"}).wait();
        ASSERT_EQ(unpacked.status, 0) << unpacked.err;
        db = fleetvet.files.write("store.db", unpacked.out);
    }

    [[nodiscard]] json answer(std::vector<std::string> arguments) const {
        arguments.insert(arguments.end(), {"--db", db, "--json"});
        const Finished finished = fleetvet(arguments);
        EXPECT_NE(finished.status, 2) << finished.err;
        return json::parse(finished.out);
    }

    fs::path folder = source_folder() / "tests/fixtures" / GetParam();
    Operator fleetvet;
    std::string db;
};

TEST_P(Released, StoreGivesBackEveryKeyOfEveryRecord) {
    const std::vector<json> then = objects_in(platform::read_file(folder / "records.jsonl"));
    const std::vector<json> now = objects_in(fleetvet({"export", "--format", "records", "--db", db}).out);
    ASSERT_EQ(now.size(), then.size());
    EXPECT_EQ(now.at(0).at("ticket"), "näme");
    for (std::size_t i = 0; i < then.size(); ++i) {
        for (const auto& [key, value] : then[i].items()) EXPECT_EQ(now[i].at(key), value) << i << ' ' << key;
    }
}

TEST_P(Released, StoreKeepsItsVerdictsHoldsNightsAndIncidents) {
    std::map<std::string, std::string> nodes;
    const json judged = answer({"judge", "--max-age", "none"});
    for (const json& node : judged.at("nodes")) nodes[node["verdict"]] += node["node"].get<std::string>();
    EXPECT_EQ(nodes, (decltype(nodes){{"defective", "n2n5"}, {"healthy", "n1n3n4n6"}}));
    EXPECT_GT(judged.at("criteria_version"), 0);

    EXPECT_GT(answer({"status", "--verify"}).at("results"), 0);
    const json status = answer({"status"});
    EXPECT_EQ(status.at("night").at("id"), 2);
    EXPECT_EQ(status.at("held").at(0).at("node"), "n2");
    EXPECT_THAT(answer({"history", "n3"}).dump(), HasSubstr("GPU"));
    EXPECT_EQ(answer({"risk", "show"}).at("fit").at("model"), "cox");
    EXPECT_THAT(fleetvet({"report", "--db", db, "--out", "-"}).out, HasSubstr(R"("simulation":{)"));
}

TEST_P(Released, PolicyAdmitsTheHealthyNodeAndRefusesTheSlowOne) {
    for (const auto& [node, status] : {std::pair("n1", 0), std::pair("n2", 1)}) {
        const std::string config = fleetvet.files.write("site.yaml", std::string("node: ") + node);
        const Finished check = fleetvet({"check", "--policy", folder / "policy.json", "--config", config});
        EXPECT_EQ(check.status, status) << check.out << check.err;
    }
}

TEST_P(Released, SpoolIsSentAgainWhole) {
    const std::string text = platform::read_file(folder / "spool.jsonl");
    const agent::Spool spool(fleetvet.files.write("spool.jsonl", text), "");
    ASSERT_EQ(spool.backlog(), text);
    std::set<double> medians;
    for (const std::string& line : split(trim(text), '\n')) {
        if (agent::parse_message(line)) continue;
        if (const Record record = parse_record(line); record.benchmark == "rate")
            medians.insert(record.values.at(0));
    }
    EXPECT_THAT(medians, ::testing::ElementsAre(70));
}

INSTANTIATE_TEST_SUITE_P(Version, Released, ::testing::Values("0.1", "0.2"));

}  // namespace
}  // namespace fleetvet::testing
