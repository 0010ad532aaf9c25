// Looking back at a synthetic fleet that was only ever imported.

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "core/base/random.hpp"
#include "core/results/record_json.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::verdicts_in;
using Arguments = std::vector<std::string>;

/// Day 1 is the first of March.
Time day(int number) {
    return parse_time("2026-03-01T02:00:00Z") + std::chrono::days{number - 1};
}

/// Twelve nodes of the cohort `old` and four of `new`, which is 30% faster. On day 21 all get a driver that
/// costs 4% of `copy`. With a new BIOS, n3's gpu1 loses 15% of `gemm` on day 11. n5 stutters from day 17, n7
/// has always been slow, and n9 fails from day 27.
std::string fleet_records(int first_day, int last_day) {
    std::string lines;
    for (int number = first_day; number <= last_day; ++number) {
        Random random(static_cast<std::uint64_t>(number));
        for (int node = 1; node <= 16; ++node) {
            for (int result = 0; result < 4; ++result) {
                const bool gemm = result < 2;
                const int gpu = result % 2;
                Record record{.node = fmt::format("n{}", node),
                              .time = day(number),
                              .benchmark = gemm ? "gemm" : "copy",
                              .metric = "rate",
                              .device = fmt::format("gpu{}", gpu),
                              .better = Better::higher,
                              .cohort = node > 12 ? "new" : "old",
                              .versions = {{"nvidia-driver", number < 21 ? "550.1" : "560.2"},
                                           {"bios", node == 3 && number >= 11 ? "2" : "1"}}};
                double value =
                    (node > 12 ? 130 : 100) * (1 + 0.001 * ((node * 7 + gpu) % 5) + random.normal(0.001));
                if (!gemm && number >= 21) value *= 0.96;
                if (gemm && gpu == 1 && ((node == 3 && number >= 11) || node == 7)) value *= 0.85;
                for (int step = 0; step < 24; ++step) {
                    const bool stalls = node == 5 && result == 0 && number >= 17 && step % 6 == 2;
                    record.values.push_back(value * (stalls ? 0.6 : 1 + random.normal(0.001)));
                }
                if (node == 9 && result == 0 && number >= 27) record.outcome = Outcome::failed;
                lines += to_json_line(record) + '\n';
            }
        }
    }
    return lines;
}

class Analysis : public ::testing::Test {
protected:
    void load(const std::string& text, Arguments more = {}) const {
        more.insert(more.begin(), {"import", files.write("input", text)});
        const testing::Finished finished = site(more);
        ASSERT_EQ(finished.status, 0) << finished.err;
    }

    [[nodiscard]] json history(const std::string& node, Arguments more = {}) const {
        more.insert(more.begin(), {"history", node});
        return site.json(more)["nodes"].at(0);
    }

    /// "01 healthy, 11 defective", with the day of the month.
    static std::string story(const json& history, const std::string& kind, const std::string& key) {
        std::string text;
        for (const json& event : history["events"]) {
            if (event["kind"] == kind)
                text += (text.empty() ? "" : ", ") + event["time"].get<std::string>().substr(8, 2) + ' ' +
                        event[key].get<std::string>();
        }
        return text;
    }

    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
};

TEST_F(Analysis, HistorySaysSinceWhenAndWhatChangedThoughNoNightEverRan) {
    load(fleet_records(1, 30));
    load("node,start,end,category\nn3,2026-03-10T12:00:00Z,2026-03-10T14:00:00Z,power\nn3,2026-03-25,,fan\n",
         {"--format", "incidents"});
    const json stepped = history("n3");
    EXPECT_EQ(stepped["bad_since"], format_time(day(11)));
    EXPECT_EQ(stepped["last_good"], format_time(day(10)));
    EXPECT_EQ(story(stepped, "verdict", "verdict"), "01 healthy, 11 defective");
    EXPECT_EQ(story(stepped, "version", "name"), "11 bios, 21 nvidia-driver");
    ASSERT_EQ(stepped["changed"].size(), 2U);
    EXPECT_EQ(stepped["changed"][0]["kind"], "incident");
    EXPECT_EQ(stepped["changed"][1]["name"], "bios");
    EXPECT_THAT(site({"history", "n3"}).out,
                AllOf(HasSubstr("Bad since 2026-03-11"), HasSubstr("██▂▂"), HasSubstr("as did its cohort")));

    EXPECT_EQ(history("n5")["bad_since"], format_time(day(17)));  // no median shows a stutter
    EXPECT_EQ(history("n9")["bad_since"], format_time(day(27)));
    EXPECT_EQ(history("n7")["bad_since"], format_time(day(1)));
    EXPECT_TRUE(history("n7")["last_good"].is_null());
    EXPECT_EQ(story(history("n1"), "verdict", "verdict"), "01 healthy");
}

TEST_F(Analysis, FiltersNarrowAHistoryWithoutMovingItsDate) {
    load(fleet_records(1, 30));
    const json late = history("n3", {"--since", "2026-03-20"});
    EXPECT_EQ(late["bad_since"], format_time(day(11)));
    EXPECT_EQ(late["passes"].size(), 11U);
    EXPECT_EQ(history("n3", {"--until", "2026-03-11"})["verdict"], "healthy");
    const json copies = history("n3", {"--benchmark", "copy"});
    EXPECT_EQ(copies["verdict"], "healthy");
    EXPECT_EQ(copies["traces"].size(), 2U);
}

TEST_F(Analysis, NightsGiveTheirOwnVerdictsHoldsAndCosts) {
    site.configure("quarantine: {hold: ['true'], release: ['true']}");
    const Arguments night{"nightly", "--via", "ssh", "--nodes", "n[1-12]", "--act"};
    const testing::Finished first = site(night);
    ASSERT_EQ(first.status, 0) << first.out << first.err;
    site.stage("n2", "[ $benchmark != second ] || value=700");
    ASSERT_EQ(site(night).status, 1);
    const json held = history("n2");
    EXPECT_THAT(story(held, "verdict", "verdict"), ::testing::MatchesRegex(".. healthy, .. defective"));
    EXPECT_THAT(held["events"].dump(),
                AllOf(HasSubstr("hold via command"), Not(HasSubstr("\"replayed\":true"))));
    EXPECT_FALSE(held["held_since"].is_null());
    const json worth = site.json({"stats", "--defects"});
    EXPECT_EQ(worth["benchmarks"][0]["benchmark"], "second");
    EXPECT_EQ(worth["benchmarks"][0]["sole_now"], 1);
}

TEST_F(Analysis, JudgingThePastGivesWhatWasGivenThenWhateverCameLater) {
    load(fleet_records(1, 15));
    const std::string then = site({"judge", "--at", "2026-03-15T12:00:00Z", "--json"}).out;
    EXPECT_THAT(verdicts_in(json::parse(then)), HasSubstr("n3 defective, n4 healthy, n5 healthy"));
    load(fleet_records(16, 30));
    site({"learn", "--accept"});
    site({"criteria", "--pin", "1"});
    EXPECT_EQ(site({"judge", "--at", "2026-03-15T12:00:00Z", "--json"}).out, then);
    EXPECT_THAT(site({"judge", "--at", "2026-03-15", "--criteria", "1"}).err, HasSubstr("was learned after"));
    EXPECT_EQ(site.json({"judge", "--at", "2100-01-01"})["criteria_version"], 1);
}

TEST_F(Analysis, CriteriaThatKnowResultsFromAheadOfTheClockAreNotFromThePast) {
    load(fleet_records(1, 2) + fleet_records(30000, 30000));
    site({"learn", "--at", format_time(day(30001))});
    EXPECT_TRUE(site.json({"judge", "--at", format_time(day(29000))})["criteria_version"].is_null());
}

TEST_F(Analysis, AFilterNeverChangesWhoANodeIsComparedWith) {
    load(fleet_records(30, 30));
    site({"learn"});
    EXPECT_EQ(site.json({"judge", "--nodes", "n7"})["nodes"],
              json::array({site.json({"judge"})["nodes"][6]}));
    EXPECT_EQ(site({"judge", "--nodes", "n7"}).status, 1);
    EXPECT_EQ(site({"judge", "--benchmark", "copy"}).status, 0);
    EXPECT_EQ(site.json({"judge", "--cohort", "n*"})["nodes"].size(), 4U);
    EXPECT_EQ(verdicts_in(site.json({"judge", "--nodes", "n1,n99"})), "n1 healthy, n99 inconclusive");
    load(R"({"node":"n1","benchmark":"rare","metric":"m","better":"higher","values":[1],"cohort":"old"})");
    EXPECT_EQ(verdicts_in(site.json({"judge", "--nodes", "n13", "--benchmark", "rare"})), "n13 inconclusive");
}

TEST_F(Analysis, CompareFindsTheDriversCostThePeriodsAndTheCohortsLead) {
    load(fleet_records(1, 30));
    const json drivers = site.json({"compare", "driver=550*", "driver=560.2", "--cohort", "old"});
    const json& copy = drivers["metrics"].at(0);
    EXPECT_EQ(copy["benchmark"], "copy");
    EXPECT_NEAR(copy["deviation"].get<double>(), -0.04, 0.001);
    EXPECT_TRUE(copy["paired"] && copy["clear"]);
    EXPECT_EQ(copy["nodes_down"], 12);
    EXPECT_EQ(drivers["metrics"].at(1)["clear"], false);
    EXPECT_EQ(drivers["failures"].at(0)["b"]["failing"], 1);
    EXPECT_EQ(site.json({"compare", "--split", format_time(day(21)), "--cohort", "old"})["metrics"],
              drivers["metrics"]);
    EXPECT_EQ(site.json({"compare", "..2026-03-21", "2026-03-21..", "--cohort", "old"})["metrics"],
              drivers["metrics"]);
    const json cohorts = site.json({"compare", "cohort=old", "cohort=new", "--benchmark", "copy"})["metrics"];
    EXPECT_NEAR(cohorts.at(0)["change"].get<double>(), 0.3, 0.005);
    EXPECT_EQ(cohorts[0]["paired"], false);
}

TEST_F(Analysis, StatsDescribeEachDevicesLatestResultInThePeriod) {
    load(
        "node,benchmark,metric,better,time,value\na,b,m,lower,2026-01-01,9\na,b,m,lower,2026-01-02,1\n"
        "b,b,m,lower,2026-01-01,2\nc,b,m,lower,2026-01-01,6\n");
    const json stats = site.json({"stats"});
    const json& metric = stats["metrics"].at(0);
    EXPECT_EQ(metric["mean"], 3);
    EXPECT_DOUBLE_EQ(metric["sd"].get<double>(), std::sqrt(7));
    EXPECT_EQ(metric["median"], 2);
    EXPECT_EQ(metric["p75"], 4);
    EXPECT_EQ(metric["worst_node"], "c");
    EXPECT_EQ(stats["benchmarks"].at(0)["ok"], 4);
    EXPECT_EQ(site.json({"stats", "--until", "2026-01-01", "--nodes", "a,b"})["metrics"][0]["mean"], 5.5);
}

TEST_F(Analysis, PruningIsADryRunUnlessAppliedAndLeavesTheVerdicts) {
    load(fleet_records(1, 30));
    site({"learn"});
    const std::string store = files.path("state/fleetvet/fleetvet.db");
    const std::string before = platform::read_file(store);
    const std::string verdicts = verdicts_in(site.json({"judge"}));
    const json planned = site.json({"prune", "--until", "2026-04-01", "--thin", "7d"});
    EXPECT_GT(planned["removed"], 0);
    EXPECT_TRUE(platform::read_file(store) == before);
    EXPECT_EQ(site.json({"prune", "--until", "2026-04-01", "--thin", "7d", "--apply", "--shrink"})["removed"],
              planned["removed"]);
    EXPECT_LT(platform::read_file(store).size(), before.size());
    EXPECT_EQ(verdicts_in(site.json({"judge"})), verdicts);
    EXPECT_EQ(history("n3")["bad_since"], format_time(day(11)));
    EXPECT_EQ(site.json({"import", files.path("input")})["stored"], planned["removed"]);
}

TEST_F(Analysis, ASlipIsRefusedWithItsCure) {
    load(fleet_records(20, 21));
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{"history"}, "name a node"},
        {{"history", "m3"}, "did you mean 'n3'"},
        {{"judge", "--benchmark", "gem"}, "did you mean 'gemm'"},
        {{"export", "--cohort", "olde"}, "did you mean 'old'"},
        {{"export", "--format", "policy", "--nodes", "n1"}, "takes no filters"},
        {{"stats", "--since", "last week"}, "such as 30d"},
        {{"stats", "--since", "2026-04-01"}, "widen them"},
        {{"compare", "driver=550.1"}, "give two sides"},
        {{"compare", "driver=550.1", "driver=560.3"}, "did you mean '560.2'"},
        {{"compare", "driver=5*", "driver=560.2"}, "overlap"},
        {{"compare", "cohort=old", "bios=1"}, "not of one kind"},
        {{"compare", "--split", "2026-01-01"}, "has no results"},
        {{"prune", "--delete", "--apply"}, "say what to prune"},
        {{"prune", "--until", "1d", "--apply"}, "--thin DURATION or --delete"}};
    for (const auto& [arguments, message] : cases) {
        const testing::Finished finished = site(arguments);
        EXPECT_EQ(finished.status, 2) << message;
        EXPECT_THAT(finished.err, HasSubstr(message));
    }
}

/// Every text of every record ends in `tail`. The first node is slow from the fifth day, with a new version.
std::string records_ending_in(const std::string& tail) {
    std::string lines;
    for (int number = 1; number <= 8; ++number) {
        for (int node = 0; node < 8; ++node) {
            const bool changed = node == 0 && number > 4;
            Record record{fmt::format("n{}", node) + tail,
                          day(number),
                          "b" + tail,
                          "m" + tail,
                          "d" + tail,
                          "u" + tail,
                          Better::higher,
                          {changed ? 50.0 : 100.0},
                          "c" + tail};
            record.detail = record.run = record.model = record.device_id = tail;
            record.versions = {{"s" + tail, (changed ? "2" : "1") + tail}};
            record.extra = json{{tail, tail}}.dump();
            if (node == 1 && number == 8) record.outcome = Outcome::failed;
            lines += to_json_line(record) + '\n';
        }
    }
    return lines;
}

/// All that the command writes to a real terminal.
std::string on_a_terminal(const testing::Site& site, const Arguments& command, bool as_json) {
    const platform::FileDescriptor screen(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!screen || ::unlockpt(screen.get()) != 0) return "no terminal: " + platform::last_system_error();
    Arguments words{"sh", "-c", R"(exec "$@" > "$0" 2>&1)", ::ptsname(screen.get()),
                    testing::build_folder() / "bin/fleetvet"};
    words.insert(words.end(), command.begin(), command.end());
    if (as_json) words.emplace_back("--json");
    const testing::Scratch& files = site.fleetvet.files;
    const testing::Running running(words, {{"NO_COLOR", "1"},
                                           {"XDG_STATE_HOME", files.path("state")},
                                           {"XDG_CONFIG_HOME", files.path("config")}});
    std::string shown;
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = ::read(screen.get(), block.data(), block.size())) > 0;)
        shown.append(block.data(), static_cast<std::size_t>(count));
    return shown;
}

TEST_F(Analysis, NoCommandLetsUsersTextDriveTheTerminal) {
    const std::string tail = "\x1b]0;x\x07\xc2\x9b\x7f\x08";
    load(records_ending_in(tail));
    load("node,start,end,category\nn0" + tail + ",2026-03-05,,k" + tail + '\n', {"--format", "incidents"});
    const std::vector<Arguments> commands{{"learn"},
                                          {"criteria", "1"},
                                          {"judge", "--all"},
                                          {"history", "n0" + tail, "n1" + tail, "--all"},
                                          {"history", "x" + tail},
                                          {"compare", "s" + tail + "=1*", "s" + tail + "=2" + tail},
                                          {"compare", "--split", "2026-03-05"},
                                          {"stats"},
                                          {"risk", "show"},
                                          {"stats", "--defects"},
                                          {"export"},
                                          {"export", "--format", "csv"},
                                          {"export", "--format", "prometheus"},
                                          {"export", "--format", "policy"}};
    for (const Arguments& command : commands) {
        for (const bool as_json : {false, true}) {
            const std::string shown = on_a_terminal(site, command, as_json);
            EXPECT_THAT(shown, HasSubstr("]0;x")) << command[0];
            EXPECT_EQ(shown.find_first_of("\x1b\x07\x9b\x7f\x08"), std::string::npos)
                << command[0] << ": " << shown;
        }
    }
}

TEST_F(Analysis, PandasOpensTheCsvAsItIsAndNoCellIsAFormula) {
    const std::string python =
        platform::environment_value("FLEETVET_PANDAS_PYTHON").value_or("/usr/bin/python3");
    std::string lines;
    int number = 0;
    for (const char* text : {"=1+1", "+1", "-1", "@SUM(1)", "\t=1", "a,\"b\"\r\n=c", "é;=1"}) {
        Record record{
            "n",         day(1) + Duration{++number == 1 ? 0 : number * 500}, "b", "m", "", "", Better::lower,
            {-1.5, 1e-9}};
        record.detail = text;
        lines += to_json_line(record) + '\n';
    }
    load(lines + R"({"node":"=n","benchmark":"b","outcome":"failed","detail":"a\u0000b"})");
    ASSERT_EQ(site({"export", "--format", "csv", "--out", files.path("out.csv")}).status, 0);
    const testing::Finished read = testing::Running({python, "-c", R"py(
import sys, pandas
table = pandas.read_csv(sys.argv[1], parse_dates=["time"])
texts = [cell for name in table for cell in table[name] if isinstance(cell, str)]
print(len(table), table.value.dtype, table.time.dt.year.max(), table.value.min(), table.detail.nunique(),
      any(cell.lstrip()[:1] in "=+-@" for cell in texts), 'a,"b"\r\n=c' in texts))py",
                                                     files.path("out.csv")})
                                       .wait();
    if (read.err.find("No module named 'pandas'") != std::string::npos)
        GTEST_SKIP() << python << " has no pandas";
    EXPECT_EQ(read.out, "15 float64 2026.0 -1.5 8 False True\n") << read.err;
}

/// One result of `gemm` on each of those days.
std::string gemm_rows(const std::string& node, std::initializer_list<int> days, double value) {
    std::string rows;
    for (const int number : days)
        rows += fmt::format("{},gemm,higher,{},{}\n", node, format_time(day(number)), value);
    return rows;
}

void import_gemm(const testing::Site& site, const std::string& rows) {
    const std::string file =
        site.fleetvet.files.write("gemm.csv", "node,benchmark,better,time,value\n" + rows);
    ASSERT_EQ(site({"import", file}).status, 0);
}

TEST(ImportedFleet, TwoNamesWithResultsOfTheSamePeriodAreNotOneMachine) {
    const testing::Site site;
    import_gemm(site,
                gemm_rows("a", {1, 3, 9}, 100) + gemm_rows("b", {2, 4}, 80) + gemm_rows("c", {5, 6}, 100));
    const testing::Finished refused = site({"node", "rename", "b", "a"});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("two machines"));
    EXPECT_EQ(site({"node", "rename", "c", "a"}).status, 0);
}

TEST(ImportedFleet, AFilterForTheSlowMajorityKeepsTheDoubtAboutIt) {
    const testing::Site site;
    std::string rows;
    for (int node = 1; node <= 16; ++node)
        rows += gemm_rows(fmt::format("n{}", node), {1}, (node <= 11 ? 70 : 100) + 0.05 * node);
    import_gemm(site, rows);
    EXPECT_EQ(site({"learn"}).status, 0);
    const testing::Finished judged = site({"judge", "--nodes", "n[1-11]"});
    EXPECT_EQ(judged.status, 3);
    EXPECT_THAT(judged.out, HasSubstr("most of the fleet is"));
}

TEST(ImportedFleet, ATableThatLeavesOutAWarningSaysSo) {
    const testing::Site site;
    import_gemm(site, gemm_rows("a", {1}, 100));
    EXPECT_EQ(site({"export", "--format", "csv"}).err, "");
    const Record warning{
        .node = "a", .benchmark = "heat", .metric = "slowdowns", .values = {3}, .fault = FaultKind::thermal};
    ASSERT_EQ(site({"import", site.fleetvet.files.write("warning", to_json_line(warning))}).status, 0);
    EXPECT_THAT(site({"export", "--format", "csv"}).err, HasSubstr("`fault` or `digest` of 1 result"));
}

}  // namespace
}  // namespace fleetvet
