// Getting results, findings and gauges out, and thinning what stays.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::HasSubstr;

class Export : public ::testing::Test {
protected:
    /// Six nodes with the steps 99, 100 and 105 on each of the last five days. On the last, n1 is 0.5% slow,
    /// n2 is 20% slow, and n3 has no result. On the first, n4 also timed out.
    void SetUp() override {
        const Time now = platform::current_time();
        std::string table = "node,time,benchmark,metric,better,outcome,value\n";
        std::string hang;
        for (int age = 5; age > 0; --age) {
            const std::string time =
                format_time(std::chrono::floor<std::chrono::seconds>(now - std::chrono::days{age}));
            if (age == 5)
                hang =
                    fmt::format(R"({{"node":"n4","time":"{}","benchmark":"b","outcome":"timeout"}})", time);
            for (int node = 1; node <= 6; ++node) {
                const double level = age > 1 || node > 2 ? 1 : node == 1 ? 0.995 : 0.8;
                for (const double step : {99, 100, 105}) {
                    if (age > 1 || node != 3)
                        table += fmt::format("n{},{},b,m,higher,ok,{}\n", node, time, level * step);
                }
            }
        }
        input = files.write("in.csv", table);
        ASSERT_EQ(site({"import", input, files.write("hang.jsonl", hang)}).err, "");
    }

    /// Below the header.
    [[nodiscard]] std::size_t csv_rows(std::vector<std::string> more) const {
        more.insert(more.begin(), {"export", "--format", "csv"});
        return split(trim(site(more).out), '\n').size() - 1;
    }

    /// The rows of a query, as Python's sqlite3 prints them.
    [[nodiscard]] std::string ask(const std::string& sql, std::vector<std::string> more = {}) const {
        more.insert(more.begin(), {"export", "--format", "sqlite", "--out", files.path("out.db")});
        EXPECT_EQ(site(more).err, "");
        const testing::Finished python =
            testing::Running(
                {"python3", "-c",
                 "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))",
                 files.path("out.db"), sql})
                .wait();
        return std::string(trim(python.out + python.err));
    }

    static double gauge_in(const std::string& text, const std::string& series) {
        const std::size_t at = text.find("\nfleetvet_" + series + ' ');
        return at == std::string::npos ? HUGE_VAL : std::stod(text.substr(text.find("} ", at) + 2));
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
    std::string input;
};

TEST_F(Export, MediansAndLatestEachCutTheRows) {
    EXPECT_EQ(csv_rows({}), 29U * 3 + 1);
    EXPECT_EQ(csv_rows({"--medians"}), 29U + 1);
    EXPECT_EQ(csv_rows({"--latest"}), 6U * 3);
    EXPECT_EQ(csv_rows({"--latest", "--medians"}), 6U);
    EXPECT_THAT(site({"export", "--format", "csv", "--latest", "--medians", "--nodes", "n2"}).out,
                HasSubstr("\nn2,,b,m,80,"));
    EXPECT_THAT(site({"export", "--format", "policy", "--latest"}).err,
                HasSubstr("--latest is for --format records"));
}

TEST_F(Export, SqliteHasARowForEachResult) {
    EXPECT_EQ(ask("SELECT count(*), count(median), min(median) FROM results"), "(30, 29, 80.0)");
    EXPECT_EQ(ask("SELECT node, cohort, round(julianday('now') - julianday(time)), benchmark, metric, "
                  "device, device_id, "
                  "unit, median, outcome FROM results",
                  {"--latest", "--nodes", "n3"}),
              "('n3', '', 2.0, 'b', 'm', '', '', '', 100.0, 'ok')");
}

TEST_F(Export, SqliteHasTheFindingsOfEachNight) {
    site.stage("m2", "[ $benchmark != first ] || value=700");
    ASSERT_EQ(site({"nightly", "--via", "ssh", "--nodes", "m[1-6]", "--cohort", "m"}).status, 1);
    site.stage("m2", "");
    ASSERT_EQ(site({"nightly", "--via", "ssh", "--nodes", "m[1-6]", "--cohort", "m"}).status, 0);
    EXPECT_EQ(
        ask("SELECT DISTINCT night, node, severity, benchmark, round(deviation, 1), confirmed FROM findings "
            "WHERE against = 'fleet' AND deviation < 0"),
        "(1, 'm2', 'defective', 'first', -0.3, 1)");
    EXPECT_EQ(ask("SELECT night, verdict FROM verdicts", {"--nodes", "m2"}),
              "(1, 'defective') (2, 'healthy')");
}

TEST_F(Export, GaugesGiveEachNodesAgeRiskAndWorstDeviation) {
    ASSERT_EQ(site({"learn"}).status, 0);
    const std::string text = site({"export", "--format", "prometheus"}).out;
    EXPECT_NEAR(gauge_in(text, R"(node_results_age_seconds{node="n3"})"), 2 * 86400, 600);
    EXPECT_NEAR(gauge_in(text, R"(node_benchmark_deviation_ratio{node="n1",benchmark="b"})"), -0.005, 0.002);
    EXPECT_NEAR(gauge_in(text, R"(node_benchmark_deviation_ratio{node="n2",benchmark="b"})"), -0.2, 0.002);
    EXPECT_NEAR(gauge_in(text, R"(node_incident_risk_ratio{node="n5"})"), 1.0 / 200, 0.001);  // the prior
}

TEST_F(Export, RetentionThinsWhenResultsComeInAndNeverWhenTheyAreRead) {
    site.configure("retention: {steps: 60h}\n");
    EXPECT_EQ(csv_rows({"--nodes", "n1"}), 5U * 3);
    ASSERT_EQ(site({"import", input}).status, 0);
    EXPECT_EQ(csv_rows({"--nodes", "n1"}), 3U + 2 * 3);
    site.configure("retention: {step: 1d}\n");
    EXPECT_THAT(site({"status"}).err, HasSubstr("steps"));
}

}  // namespace
}  // namespace fleetvet
