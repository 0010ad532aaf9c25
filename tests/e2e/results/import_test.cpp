// Other tools' results and SuperBench's rules, through the command line.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "formats/text/json_value.hpp"
#include "platform/files.hpp"
#include "platform/process.hpp"
#include "tests/formats/tools/tool_logs.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;

class Importing : public ::testing::Test {
protected:
    Finished succeed(const std::vector<std::string>& arguments) const {
        Finished done = fleetvet(arguments);
        EXPECT_EQ(done.status, 0) << done.err;
        return done;
    }

    /// The nodes that are not healthy, each with its verdict and the category of its first finding.
    [[nodiscard]] std::string flagged(std::vector<std::string> arguments, int status) const {
        arguments.insert(arguments.begin(), {"judge", "--json"});
        const Finished done = fleetvet(arguments);
        EXPECT_EQ(done.status, status) << done.err;
        const formats::JsonValue judgement = formats::JsonValue::parse(done.out);
        std::string text;
        for (const formats::JsonValue& node : judgement["nodes"].items()) {
            if (node["verdict"].text() == "healthy") continue;
            text += fmt::format("{} {} {};", node["node"].text(), node["verdict"].text(),
                                node["findings"].items().at(0)["category"].text());
        }
        return text;
    }

    /// Runs a suite of one command, whose output is in `format`.
    [[nodiscard]] std::vector<Record> run_tool(const std::string& command, const std::string& format,
                                               int status, const std::string& timeout = "1m") const {
        const std::string suite = fleetvet.files.write(
            "suite.yaml",
            fmt::format("benchmarks:\n  - {{name: tool, format: {}, timeout: {}, command: [{}]}}\n", format,
                        timeout, command));
        const Finished done = fleetvet({"run", "--suite", suite, "--json", "--no-store"});
        EXPECT_EQ(done.status, status) << done.out << done.err;
        std::vector<Record> records;
        for (const std::string& line : split(trim(done.out), '\n')) records.push_back(parse_record(line));
        std::erase_if(records, [](const Record& record) { return record.benchmark != "tool"; });
        return records;
    }

    [[nodiscard]] std::string fio(const std::string& options) const {
        return fmt::format("fio, --name=job, --size=1m, --bs=64k, --filename={}, {}",
                           fleetvet.files.path("data"), options);
    }

    Operator fleetvet;
};

/// A sweep from 8 B to 1 GiB with the tool's rounding: 20 us and 200 GB/s, give or take 3% and 0.3%.
std::string nccl_sweep(double speed, std::mt19937& random) {
    std::string text = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
    const auto noise = [&](double most) {
        return 1 + most * (static_cast<double>(random() % 2001) / 1000 - 1);
    };
    for (int bits = 3; bits <= 30; ++bits) {
        const double size = 1 << bits;
        text += fmt::format("{:.0f} {:.0f} float sum -1", size, size / 4);
        for (int side = 0; side < 2; ++side) {
            const double us = 20 * noise(0.03) + size / 200e3 / speed * noise(0.003);
            text += fmt::format(" {:.2f} {:.2f} {:.2f} 0", us, size / us / 1e3, 1.75 * size / us / 1e3);
        }
        text += '\n';
    }
    return text + "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 100\n";
}

TEST_F(Importing, AFolderOfLogsShowsTheSlowNodeAndTheOneThatWasCutOff) {
    std::mt19937 random(1);
    for (int node = 0; node < 40; ++node) {
        const std::string log = nccl_sweep(node == 3 ? 0.8 : 1, random);
        fleetvet.files.write(fmt::format("logs/2026-03-01/n{}.log", node),
                             node == 5 ? log.substr(0, log.size() - 40) : log);
    }
    fleetvet.files.write("logs/run.sh", "srun all_reduce_perf\n");
    ASSERT_EQ(Running({"/bin/gzip", fleetvet.files.path("logs/2026-03-01/n3.log")}).wait().status, 0);
    EXPECT_THAT(fleetvet({"import", fleetvet.files.path("logs")}).err, HasSubstr("--path"));
    const std::vector<std::string> import{"import", fleetvet.files.path("logs"), "--path",
                                          "{time}/{node}.log"};
    const Finished first = succeed(import);
    EXPECT_THAT(first.out, HasSubstr("of 40 nodes"));
    EXPECT_THAT(first.err, HasSubstr("passed over 1 file"));
    EXPECT_THAT(succeed(import).out, HasSubstr("Stored 0 results"));
    succeed({"learn"});
    EXPECT_EQ(flagged({}, 1), "n3 defective ;n5 inconclusive ;");
}

TEST_F(Importing, OnlyTheSameTestSettlesAFailure) {
    const auto import = [&](const std::string& node, const std::string& day, std::string log,
                            const std::string& old, const std::string& replacement) {
        succeed({"import", fleetvet.files.write("log", log.replace(log.find(old), old.size(), replacement)),
                 "--set", "node=" + node, "--set", "time=2026-03-" + day});
    };
    for (const char* node : {"a", "b", "c", "d", "e"}) import(node, "01", perftest_log, "Read", "Read");
    import("a", "02", perftest_log, "646\n---", "646\n Completion with error at client");
    for (const char* node : {"a", "b", "c", "d", "e"}) import(node, "03", perftest_log, "Read", "Write");
    succeed({"learn"});
    EXPECT_EQ(flagged({}, 1), "a defective ;");
    import("a", "04", perftest_log, "Read", "Read");
    EXPECT_EQ(flagged({}, 0), "");
}

TEST_F(Importing, GzipIsReadFromAPipe) {
    const Finished done = Running({"/bin/sh", "-c", R"(gzip <"$1" | "$2" import - --db "$3")", "sh",
                                   fleetvet.files.write("log", nccl_log), build_folder() / "bin/fleetvet",
                                   fleetvet.files.path("piped.db")})
                              .wait();
    EXPECT_EQ(done.out, "Stored 14 results of 1 node.\n") << done.err;
}

TEST_F(Importing, RulesRunAloneUntilCriteriaAreLearnedAndOnAnExportedBaseline) {
    std::string summary;
    for (int node = 0; node < 20; ++node)
        summary += fmt::format(R"({{"node":"n{}","a/x_bw":{},"b/y_bw":{}}})", node, node == 1 ? 96 : 100,
                               node == 2 ? 50 : 100) +
                   '\n';
    succeed({"import", fleetvet.files.write("summary.jsonl", summary)});
    succeed({"export", "--format", "superbench", "--out", fleetvet.files.path("sb/")});
    EXPECT_EQ(split(platform::read_file(fleetvet.files.path("sb/results-summary.jsonl")), '\n').at(1),
              R"({"a/x_bw":96.0,"b/y_bw":100.0,"node":"n1"})");
    std::vector<std::string> rules{
        "--rules", fleetvet.files.write("rules.yaml",
                                        "superbench: {rules: {r: {function: variance, criteria: 'lambda "
                                        "x:x<-0.03', categories: A, metrics: a/x}}}")};
    EXPECT_THAT(fleetvet({"judge", rules[0], rules[1]}).err, HasSubstr("needs --baseline"));
    rules.insert(rules.end(), {"--baseline", fleetvet.files.path("sb/baseline.json")});
    EXPECT_EQ(flagged(rules, 1), "n1 defective A;");
    succeed({"learn"});
    EXPECT_EQ(flagged(rules, 1), "n1 defective A;n2 defective ;");
    rules.emplace_back("--rules-only");
    EXPECT_EQ(flagged(rules, 1), "n1 defective A;");
}

TEST_F(Importing, ThePublicRulesCaseHasSuperBenchsAnswer) {
    const auto folder = public_data("superbench/rules-case");
    if (!folder) GTEST_SKIP() << "the public data sets are not here";
    succeed({"import", *folder});
    std::set<std::string> expected{"node8 inconclusive Mem"};
    for (const std::string& line :
         split(trim(platform::read_file(*folder + "/expected-diagnosis.jsonl")), '\n')) {
        const formats::JsonValue row = formats::JsonValue::parse(line);
        expected.insert(row["index"].text() + " defective " + row["Category"].text());
    }
    EXPECT_EQ(flagged({"--rules", *folder + "/rules.yaml", "--baseline", *folder + "/baseline.json"}, 1),
              join({expected.begin(), expected.end()}, ";") + ';');
}

TEST_F(Importing, ASuiteRunsTheRealFio) {
    if (!platform::find_program("fio")) GTEST_SKIP() << "fio is not installed";
    for (const char* format : {"json", "normal"}) {
        const std::vector<Record> records =
            run_tool(fio(std::string("--rw=write, --rate=10m, --output-format=") + format), "fio", 0);
        const auto bandwidth = std::ranges::find(records, "job_write_64KiB_qd1_write_bw", &Record::metric);
        ASSERT_NE(bandwidth, records.end()) << format;
        EXPECT_EQ(bandwidth->unit, "GB/s");
        EXPECT_GT(bandwidth->values.at(0), 0);
        EXPECT_LT(bandwidth->values.at(0), 0.0125);  // 10 MiB/s, and the first block is free
    }
}

TEST_F(Importing, TheRealFioFailsOnWrongDataAndTimesOutWithNoValue) {
    if (!platform::find_program("fio")) GTEST_SKIP() << "fio is not installed";
    const std::string verify = "--verify=crc32c, --verify_state_save=0, --output-format=json, --rw=";
    EXPECT_FALSE(run_tool(fio(verify + "write"), "fio", 0).empty());
    std::fstream(fleetvet.files.path("data"), std::ios::in | std::ios::out).seekp(70'000) << "damage";
    for (const Record& record : run_tool(fio(verify + "read"), "fio", 1))
        EXPECT_EQ(record.outcome, Outcome::failed);
    const std::vector<Record> slow =
        run_tool(fio("--rate=128k, --time_based, --runtime=60, --output-format=json"), "fio", 3, "1s");
    ASSERT_EQ(slow.size(), 1U);
    EXPECT_EQ(slow[0].outcome, Outcome::timeout);
}

TEST_F(Importing, AToolThatIsMissingOrExitsBadlyIsAnError) {
    EXPECT_EQ(run_tool("./no-such-tool", "dcgm", 3).at(0).outcome, Outcome::error);
    const std::string log = fleetvet.files.write("log", nccl_log);
    EXPECT_EQ(run_tool("cat, " + log, "nccl-tests", 0).size(), 14U);
    EXPECT_EQ(run_tool(fmt::format("sh, -c, 'cat {}; exit 7'", log), "nccl-tests", 3).back().outcome,
              Outcome::error);
    EXPECT_THAT(
        fleetvet({"run", "--suite",
                  fleetvet.files.write("bad.yaml", "benchmarks: [{name: t, command: [x], format: dcgmi}]")})
            .err,
        HasSubstr("did you mean 'dcgm'"));
}

}  // namespace
}  // namespace fleetvet::testing
