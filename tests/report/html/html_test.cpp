#include "report/html/html.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "history/ledger/earlier_runs.hpp"
#include "history/results/results.hpp"
#include "report/html/page_json.hpp"
#include "report/html/page_source.hpp"
#include "tests/report/embedded.hpp"
#include "tests/support/scratch.hpp"
#include "tests/synthetic/fleet.hpp"
#include "validator/learn.hpp"

namespace fleetvet {
namespace {

using nlohmann::json;
using testing::Embedded;
using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;

const Time first_day = parse_time("2026-03-01T00:00:00Z");

Record result(const std::string& node, const std::string& benchmark, std::vector<double> values,
              Duration after = {}) {
    return {.node = node,
            .time = first_day + after,
            .benchmark = benchmark,
            .metric = "rate",
            .unit = "op/s",
            .better = Better::higher,
            .values = std::move(values)};
}

/// n1 to n<count>, at 99.8 to 100.2.
std::vector<Record> healthy(int count, const std::string& benchmark, Duration after = {}) {
    std::vector<Record> records;
    for (int i = 1; i <= count; ++i)
        records.push_back(result(fmt::format("n{}", i), benchmark, {99.8 + 0.1 * (i % 5)}, after));
    return records;
}

void append(std::vector<Record>& records, const std::vector<Record>& more) {
    records.insert(records.end(), more.begin(), more.end());
}

/// A judged fleet, whose content a test may add to before it is written.
struct Judged {
    explicit Judged(std::vector<Record> records)
        : snapshots(to_snapshots(std::move(records))),
          judgement(demo::learn_and_judge(snapshots)),
          fleet(snapshots, {}),
          content{judgement, fleet, {.criteria = learn(fleet)}} {
        content.references.past = [this](const std::string& node, Steps) {
            std::vector<Snapshot> past;
            std::ranges::copy_if(snapshots, std::back_inserter(past),
                                 [&](const Snapshot& one) { return one.node == node; });
            return past;
        };
    }

    [[nodiscard]] Embedded page() const { return Embedded(html_report(content)); }

    std::vector<Snapshot> snapshots;
    Judgement judgement;
    validator::FleetIndex fleet;
    report::ReportContent content;
};

/// Three days of a signal, a sample each `step` minutes, of `devices` GPUs.
report::SignalPlot plot_of(report::SignalPlot::Kind kind, int devices, int step,
                           double (*value_at)(int minute)) {
    constexpr int minutes = 3 * 24 * 60;
    report::SignalPlot plot{"a signal", kind, {}, first_day + minutes * 1min};
    for (int device = 0; device < devices; ++device) {
        plot.lines.push_back({fmt::format("gpu{}", device)});
        for (int minute = 0; minute <= minutes; minute += step)
            plot.lines.back().points.push_back({first_day + minute * 1min, value_at(minute)});
    }
    return plot;
}

TEST(TelemetryPlots, KeepTheMinuteOfAStatesChangeAndBreakAtAGapHoweverCoarse) {
    std::vector plots{
        plot_of(report::SignalPlot::Kind::state, 1, 1, [](int minute) { return minute < 4001 ? 0.0 : 79; })};
    std::vector<Point>& points = plots[0].lines[0].points;
    points.erase(points.begin() + 1001, points.begin() + 2000);
    for (const std::size_t room : {0U, 10'000U}) {
        EXPECT_EQ(json::parse(report::plots_json(plots, room))[0]["lines"][0]["runs"],
                  json::parse("[[0,0,1000,0],[2000,0,4001,79,4320,79]]"));
    }
}

TEST(TelemetryPlots, GrowCoarserSoThatEveryFlaggedNodeKeepsItsOwnWithinTheFilesLimit) {
    constexpr std::size_t nodes = 40;
    Judged judged(healthy(nodes, "a"));
    for (NodeVerdict& node : judged.judgement.nodes) {
        node.verdict = Verdict::suspect;
        node.findings = {
            {.benchmark = "telemetry", .metric = "heat", .device = "gpu0", .message = "it is hot"}};
    }
    const report::SignalPlot plot =
        plot_of(report::SignalPlot::Kind::gauge, 4, 30, [](int minute) { return 50.0 + minute % 7; });
    judged.content.plots = [&](const std::string&, const Finding&) { return std::vector{plot}; };
    const std::size_t limit = report::page_source.size() + nodes * 2500;
    const std::string page = html_report(judged.content, limit);
    EXPECT_LE(page.size(), limit);
    std::size_t drawn = 0;
    for (std::size_t at = 0; (at = page.find(R"("plots":[{)", at + 1)) != std::string::npos;) ++drawn;
    EXPECT_EQ(drawn, nodes);
    EXPECT_GT(html_report(judged.content).size(), limit);
}

TEST(HtmlReport, HeatMapTellsFindingsFromGapsAndFromHealth) {
    std::vector<Record> records = healthy(30, "a");
    append(records, healthy(29, "b"));
    records[0].values = {80};
    records[1].values = {97};
    records.push_back(result("n5", "c", {1}));
    records.back().better = Better::unknown;
    const Embedded page = Judged(records).page();
    EXPECT_EQ(page.summary["benchmarks"], json({"a", "b", "c"}));
    EXPECT_EQ(page.node("n1")["heat"], "d0.");
    EXPECT_EQ(page.node("n2")["heat"], "s0.");
    EXPECT_EQ(page.node("n4")["heat"], "00.");
    EXPECT_EQ(page.node("n5")["heat"], "11u");  // 0.2% low, of a tolerance of 1 to 2%
    EXPECT_EQ(page.node("n30")["heat"], "1i.");
}

TEST(HtmlReport, FindingsOfOneResultShareItsCdfBandAndTimeline) {
    std::vector<Record> records;
    for (int day = 0; day < 4; ++day) append(records, healthy(30, "a", day * 24h));
    records[90 + 1].values = {82, 78, 80};
    records[90 + 1].versions = {{"driver", "2"}};
    records[60 + 1].versions = {{"driver", "1"}};
    const Embedded page = Judged(records).page();
    const json detail = page.detail("n2");
    ASSERT_EQ(detail["subjects"].size(), 1);
    EXPECT_EQ(detail["subjects"][0]["findings"].size(), 2);
    const json& chart = detail["subjects"][0]["chart"];
    EXPECT_EQ(chart["cdf"], json({78, 80, 82}));
    EXPECT_EQ(chart["medians"], json({100, 100, 100, 80}));
    EXPECT_EQ(chart["gaps"], json({1772323200, 86400, 86400, 86400}));
    EXPECT_NEAR(chart["band"][0], 98.5, 0.5);
    EXPECT_NEAR(chart["band"][1], 100, 0.01);
    EXPECT_NEAR(page.tables["curves"][chart["curves"].get<std::size_t>()]["criterion"][0], 100, 0.11);
    EXPECT_EQ(detail["events"][0]["text"], "driver 1 → 2");
}

TEST(HtmlReport, TheBandFollowsACohortThatFellTogether) {
    std::vector<Record> records = healthy(30, "a");
    const Judged before(records);
    for (Record& record : records) record.values[0] *= 0.9;
    Judged after(records);
    after.content.references.criteria = before.content.references.criteria;
    EXPECT_EQ(after.page().node("n2")["heat"], "0");
}

TEST(HtmlReport, ANodeIsComparedWithTheLastRunThatJudgedIt) {
    Judged judged(healthy(8, "a"));
    judged.content.runs = {
        {1, first_day, {{"n1", {Verdict::defective, "slow"}}, {"n2", {Verdict::suspect, "old"}}}},
        {2, first_day, {{"n2", {}}}}};
    const Embedded page = judged.page();
    EXPECT_EQ(page.node("n1")["past"], "d.");
    EXPECT_EQ(page.node("n1")["was"], "slow");
    EXPECT_EQ(page.node("n2")["past"], "sh");
    EXPECT_FALSE(page.node("n2").contains("was"));
}

TEST(HtmlReport, NoTextCanEndItsElement) {
    const std::string name = "</script></noscript><!--<img src=x>{{data}}";
    std::vector<Record> records = healthy(8, name);
    records.push_back(result(name, name, {50}));
    records.push_back(result("\x1b[31m\xff", name, {100}));
    Judged judged(records);
    judged.content.source = name;
    judged.content.notes = {name};
    judged.content.simulation = PolicyComparison{{.scenario = name}};
    const std::string html = html_report(judged.content);
    for (const char* markup : {"<img", "<!--", "</script></noscript>", "\x1b", "\xff"})
        EXPECT_THAT(html, Not(HasSubstr(markup)));
    EXPECT_EQ(Embedded(html).node(name)["verdict"], "defective");
    EXPECT_EQ(Embedded(html).node("\\x1b[31m\\xff")["verdict"], "healthy");
}

TEST(HtmlReport, LongTextIsCutBetweenCharactersByItsSizeOnThePage) {
    EXPECT_EQ(report::shown("ééé", 6), "ééé");
    EXPECT_EQ(report::shown("ééé", 5), "éé…");
    EXPECT_EQ(report::shown("<<<", 12), "<<…");
}

TEST(HtmlReport, ATightLimitCostsChartsAndLesserFindingsButNoVerdict) {
    std::vector<Record> records;
    for (int benchmark = 0; benchmark < 30; ++benchmark)
        append(records, healthy(100, fmt::format("b{}", benchmark)));
    for (std::size_t i = 0; i < records.size(); ++i) {
        if (i % 100 < 25) records[i].values[0] *= 0.5 + 0.01 * static_cast<double>(i % 100);
    }
    const Judged judged(records);
    EXPECT_EQ(judged.page().detail("n25")["subjects"].size(), 30);

    const std::size_t limit = report::page_source.size() + 80'000;
    const std::string html = html_report(judged.content, limit);
    EXPECT_LE(html.size(), limit);
    const Embedded page(html);
    EXPECT_EQ(page.summary["nodes"].size(), 100);
    for (const char* node : {"n1", "n25"}) {
        EXPECT_EQ(page.node(node)["findings"], 30);
        EXPECT_TRUE(page.detail(node)["subjects"][0].contains("chart"));
        EXPECT_LT(page.detail(node)["subjects"].size(), 30);
    }
}

TEST(HtmlReport, MarkedPartsPastTheLimitAreCountedAndNotListed) {
    Judged judged(healthy(8, "a"));
    for (int i = 0; i < 502; ++i) {
        const Finding mark{.device = fmt::format("gpu{}", i), .marks_part = true};
        judged.judgement.nodes[0].findings.insert(judged.judgement.nodes[0].findings.end(), 2, mark);
    }
    const json states = judged.page().summary["states"];
    EXPECT_EQ(states["marks"].size(), 500);
    EXPECT_EQ(states["leftOut"], 2);
}

TEST(HtmlReport, ALargeNetworkIsPooledByRackWithEachCellsWorstPair) {
    Judged judged(healthy(8, "a"));
    NetworkMatrix& matrix = judged.content.networks.emplace_back(NetworkMatrix{.benchmark = "tcp"});
    for (int i = 0; i < 300; ++i)
        matrix.nodes.push_back({fmt::format("n{}", i), fmt::format("r{}", i / 100)});
    matrix.pairs = {{0, 100, "bw", "", "GB/s", 10, 10, 0, false},
                    {1, 101, "bw", "", "GB/s", 5, 10, -0.5, true},
                    {2, 102, "bw", "", "GB/s", 8, 10, -0.2, true},
                    {200, 201, "bw", "", "GB/s", {}, {}, -1, true}};
    judged.judgement.findings = {
        {.kind = FleetFinding::Kind::uplink, .benchmark = "tcp", .nodes = {"n100", "n199"}, .part = "r1"},
        {.kind = FleetFinding::Kind::uplink, .benchmark = "rdma", .part = "r2"}};
    const json network = judged.page().summary.at("networks").at(0);
    EXPECT_EQ(network["groups"][1], json::parse(R"({"first":100,"last":199,"rack":"r1","lastRack":"r1"})"));
    EXPECT_EQ(network["cells"],
              json::parse("[[0,1,3,2,[1,101,0,5,10,-0.5]],[2,2,1,1,[200,201,0,null,null,-1]]]"));
    EXPECT_EQ(network["slowest"].size(), 3U);
    EXPECT_EQ(network["slowest"][0][0], 200);
    ASSERT_EQ(network["blamed"].size(), 1U);
    EXPECT_EQ(network["blamed"][0]["groups"], json({1}));
}

TEST(HtmlReport, AFleetWithNoResultsStillListsItsNodes) {
    Judged judged({});
    judged.judgement.nodes = {{"n1", "", Verdict::inconclusive, {{Verdict::inconclusive}}}};
    EXPECT_EQ(judged.page().node("n1")["verdict"], "inconclusive");
}

TEST(EarlierRuns, ARunIsToldByThePauseBeforeIt) {
    const testing::Scratch scratch;
    history::Store store(scratch.path("db"), history::Store::IfMissing::create);
    add_records(store, {result("n1", "a", {1}), result("n2", "a", {1}, 10min), result("n1", "b", {1}, 1h)});
    EXPECT_EQ(end_of_previous_run(store, Time::max()), std::nullopt) << "one run in two phases";
    add_records(store,
                {result("n1", "a", {2}, 24h), result("n2", "a", {2}, 25h), result("n1", "a", {3}, 26h)});
    EXPECT_EQ(end_of_previous_run(store, Time::max()), first_day + 1h) << "a rerun belongs to its night";
    add_records(store,
                {result("n1", "a", {4}, 100h), result("n1", "a", {5}, 106h), result("n1", "a", {6}, 112h),
                 result("n1", "a", {7}, 118h), result("n1", "a", {8}, 124h)});
    EXPECT_EQ(end_of_previous_run(store, Time::max()), first_day + 118h) << "four runs a day";
    EXPECT_EQ(end_of_previous_run(store, first_day + 30h), first_day + 1h);
}

}  // namespace
}  // namespace fleetvet
