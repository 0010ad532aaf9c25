// Suites, and what a run makes of its benchmarks.

#include "agent/agent.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "agent/suite/shipped.hpp"
#include "core/base/error.hpp"
#include "platform/file_lock.hpp"
#include "platform/files.hpp"
#include "tests/agent/fake_node.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

std::string suite_error(const std::string& text) {
    const testing::Scratch scratch;
    return testing::error_of([&] { (void)agent::load_suite(scratch.write("s.yaml", text)); });
}

std::vector<std::string> names_of(const std::vector<agent::SuiteEntry>& entries) {
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const agent::SuiteEntry& entry : entries) names.push_back(entry.name);
    return names;
}

TEST(Suite, EveryShippedOneLoads) {
    EXPECT_THAT(agent::shipped_names("suite"), ::testing::IsSupersetOf({"full", "quick"}));
    for (const std::string& name : agent::shipped_names("suite"))
        EXPECT_FALSE(agent::load_suite(name).description.empty()) << name;
    EXPECT_THAT(names_of(agent::load_suite("quick").entries),
                ::testing::IsSupersetOf({"cpu-gemm", "cpu-memory"}));
    EXPECT_THAT(testing::error_of([] { (void)agent::load_suite("quik"); }),
                HasSubstr("did you mean 'quick'"));
}

TEST(Suite, ReadsNamesParametersAndCommands) {
    const testing::Scratch scratch;
    const agent::Suite suite = agent::load_suite(scratch.write("site.yaml", R"(
settle: 3s
benchmarks:
  - cpu-latency
  - {name: cpu-gemm, timeout: 90s, required: yes, params: {precisions: [FP64, fp32], n: 64}}
  - {name: mine, command: [bin/mine, two words], params: {sizes: [1, 2]}}
)"));
    EXPECT_EQ(suite.settle, 3s);
    ASSERT_THAT(names_of(suite.entries), ElementsAre("cpu-latency", "cpu-gemm", "mine"));
    EXPECT_EQ(suite.entries[1].timeout, 90s);
    EXPECT_TRUE(suite.entries[1].required);
    EXPECT_THAT(suite.entries[1].parameters, ElementsAre(Pair("n", "64"), Pair("precisions", "fp64,fp32")));
    EXPECT_THAT(suite.entries[2].command, ElementsAre(scratch.path("bin/mine"), "two words"));
    EXPECT_THAT(suite.entries[2].parameters, ElementsAre(Pair("sizes", "1,2")));
}

TEST(Suite, AMistakeIsNamedWithItsLine) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"cpu-gem", "did you mean 'cpu-gemm'"},
        {"{name: cpu-gemm, timeuot: 1s}", "did you mean 'timeout'"},
        {"{name: cpu-gemm, timeout: 60}", "timeout: "},
        {"{name: cpu-gemm, timeout: 0s}", "above 0"},
        {"{name: cpu-gemm, required: maybe}", "expected true or false"},
        {"{name: cpu-gemm, params: {thread: 1}}", "did you mean 'threads'"},
        {"{name: cpu-gemm, params: {n: big}}", "expected a whole number"},
        {"{name: cpu-gemm, params: {n: 0}}", "above 0"},
        {"{name: cpu-gemm, params: {precisions: [fp46]}}", "'fp46' is not known"},
        {"{name: cpu-gemm, params: {precisions: []}}", "empty"},
        {"{name: cpu-gemm, params: {precisions: [fp32, fp32]}}", "twice"},
        {"{name: cpu-gemm, params: {min_steps: 9, max_steps: 3}}", "above max_steps"},
        {"{name: cpu-memory, params: {size: 3 pages}}", "is not a size"},
        {"{name: mine, command: ./bench --fast}", "no shell splits it"},
        {"{name: cpu-gemm, command: [true]}", "is built in"},
        {"{command: [true]}", "'name' is missing"},
        {"cpu-latency", "listed twice"},
    };
    for (const auto& [entry, message] : cases) {
        const std::string error = suite_error("benchmarks:\n  - cpu-latency\n  - " + entry + '\n');
        EXPECT_THAT(error, HasSubstr("s.yaml:3:")) << entry;
        EXPECT_THAT(error, HasSubstr(message));
    }
    EXPECT_THAT(suite_error("benchmarks: []"), HasSubstr("no benchmark"));
}

TEST(Suite, OnlyPicksFromTheSuiteAndThenTheCatalogue) {
    const agent::Suite suite{
        .entries = {{.name = "a", .command = {"true"}}, {.name = "b", .command = {"true"}}}};
    EXPECT_THAT(names_of(select_entries(suite, {"cpu-gemm", "b", "cpu-gemm"})), ElementsAre("b", "cpu-gemm"));
    EXPECT_THAT(testing::error_of([&] { (void)select_entries(suite, {"cpu-memroy"}); }),
                HasSubstr("did you mean 'cpu-memory'"));
}

constexpr const char* print_ok = R"(echo '{"metric":"m","better":"higher","values":[1,2]}'; )";

agent::SuiteEntry script(const std::string& name, const std::string& text) {
    return {.name = name, .command = {"sh", "-c", text, "sh"}, .timeout = 60s};
}

class AgentTest : public ::testing::Test {
protected:
    std::vector<Record> run(const std::vector<agent::SuiteEntry>& entries) {
        std::vector<Record> all;
        was_interrupted = run_suite({.settle = settle, .entries = entries}, settings,
                                    [&](const std::vector<Record>& records) {
                                        all.insert(all.end(), records.begin(), records.end());
                                    });
        return all;
    }

    testing::FakeNode node;
    testing::Scratch scratch;
    agent::AgentSettings settings{.node = "n1",
                                  .progress = nullptr,
                                  .root = node.root(),
                                  .state_folder = scratch.path("state"),
                                  .lock_files = {scratch.path("lock")},
                                  .monitors = {}};
    Duration settle{};
    bool was_interrupted = false;
};

TEST_F(AgentTest, StampsEveryRecordWhateverItClaims) {
    const std::vector<Record> records = run({script(
        "mine", std::string(print_ok) +
                    R"(echo 'NCCL INFO noise'
        echo '{"node":"other","cohort":"c","run":"r","time":"2001-01-01T00:00:00Z","benchmark":"disk","metric":"read",)"
                    R"("unit":"MB/s","better":"higher","values":[2000],"versions":{"fio":"3.3"}}')")});
    ASSERT_EQ(records.size(), 2U);
    const Record& record = records[1];
    EXPECT_EQ(record.node, "n1");
    EXPECT_EQ(record.cohort, "dgxh100_xeon-platinum-8480c");
    EXPECT_EQ(record.run, records[0].run);
    EXPECT_EQ(record.time, records[0].time);
    EXPECT_EQ(record.benchmark, "mine");
    EXPECT_EQ(record.metric, "disk_read");
    EXPECT_EQ(record.unit, "GB/s");
    EXPECT_THAT(record.values, ElementsAre(::testing::DoubleEq(2)));
    EXPECT_EQ(record.versions.at("fio"), "3.3");
    EXPECT_EQ(record.versions.at("kernel"), "6.8.0-test");
}

TEST_F(AgentTest, LaterRunsSortLater) {
    settings.cohort = "rack-7";
    const Record first = run({script("a", print_ok)}).at(0);
    const Record second = run({script("a", print_ok)}).at(0);
    EXPECT_LT(first.run, second.run);
    EXPECT_LT(first.time, second.time);
    EXPECT_EQ(second.cohort, "rack-7");
}

TEST_F(AgentTest, AMisbehavingBenchmarkKeepsItsRecordsAndCostsOnlyItself) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"ulimit -c 0; kill -SEGV $$", "signal 11"},
        {"echo 'no licence' >&2; exit 9", "status 9: no licence"},
        {"cat /dev/zero", "printing too much"},
        {R"(echo '{"metric":"x","better":"higher","values":[NaN]}')", "line 2"},
    };
    for (const auto& [misdeed, detail] : cases) {
        const std::vector<Record> records =
            run({script("bad", print_ok + misdeed), script("good", print_ok)});
        ASSERT_EQ(records.size(), 3U) << misdeed;
        EXPECT_EQ(records[0].outcome, Outcome::ok);
        EXPECT_EQ(records[1].outcome, Outcome::error);
        EXPECT_EQ(records[1].metric, "");
        EXPECT_THAT(records[1].detail, HasSubstr(detail));
        EXPECT_EQ(records[2].benchmark, "good");
    }
}

TEST_F(AgentTest, AHangIsATimeoutAndSilenceAnError) {
    agent::SuiteEntry hung = script("hung", "sleep 1000");
    hung.timeout = 100ms;
    const std::vector<Record> records = run(
        {hung, script("silent", "echo PASS"), {.name = "absent", .command = {"/no/such"}, .timeout = 60s}});
    ASSERT_EQ(records.size(), 3U);
    EXPECT_EQ(records[0].outcome, Outcome::timeout);
    EXPECT_EQ(records[1].outcome, Outcome::error);
    EXPECT_THAT(records[1].detail, HasSubstr("printed no record"));
    EXPECT_THAT(records[2].detail, HasSubstr("could not be started"));
}

TEST_F(AgentTest, AFailingStatusAddsNothingToAFailureThatWasReported) {
    const std::vector<Record> records = run({script("a", R"(echo '{"outcome":"failed"}'; exit 1)")});
    ASSERT_EQ(records.size(), 1U);
    EXPECT_EQ(records[0].outcome, Outcome::failed);
}

TEST_F(AgentTest, RequiredMarksAMissingBenchmarkButNotAMissingPrecision) {
    const std::string lacks_fp8 = R"(echo '{"metric":"fp8","outcome":"unsupported"}'; )";
    std::vector entries{script("partly", lacks_fp8 + print_ok), script("wholly", lacks_fp8),
                        script("optional", lacks_fp8)};
    entries[0].required = entries[1].required = true;
    std::vector<bool> required;
    for (const Record& record : run(entries)) required.push_back(record.required);
    EXPECT_THAT(required, ElementsAre(false, true, true, false));
}

TEST_F(AgentTest, AHeldLockMakesEveryBenchmarkBusy) {
    const auto other = platform::FileLock::take(settings.lock_files, 0s);
    settings.lock_wait = 60ms;
    const std::vector<Record> records = run({script("a", print_ok), script("b", print_ok)});
    ASSERT_EQ(records.size(), 2U);
    for (const Record& record : records) EXPECT_EQ(record.outcome, Outcome::busy);
}

TEST_F(AgentTest, AnInterruptionKeepsWhatWasMeasuredAndMarksWhatIsPartial) {
    const std::string interrupt = fmt::format("kill -INT {}; sleep 1000", ::getpid());
    const std::vector<Record> records =
        run({script("a", print_ok), script("b", print_ok + interrupt), script("c", print_ok)});
    EXPECT_TRUE(was_interrupted);
    ASSERT_EQ(records.size(), 3U);
    EXPECT_EQ(records[1].outcome, Outcome::ok);
    EXPECT_THAT(records[2].detail, HasSubstr("interrupted"));
}

TEST_F(AgentTest, TheNodeRestsBetweenBenchmarks) {
    settle = 300ms;
    const std::vector<Record> records = run({script("a", print_ok), script("b", print_ok)});
    EXPECT_GE(records.at(1).time - records.at(0).time, 290ms);
}

TEST_F(AgentTest, ACommandGetsItsParametersTheFolderAndTheProfile) {
    agent::SuiteEntry entry =
        script("a", R"(echo "{\"outcome\":\"busy\",\"detail\":\"$1 $FLEETVET_DIR $NCCL_TEST_ONLY\"}")");
    entry.parameters = {{"size", "1 GiB"}};
    settings.dir = scratch.folder();
    settings.profile = {.name = "site", .environment = {{"NCCL_TEST_ONLY", "x"}}};
    const Record record = run({entry}).at(0);
    EXPECT_EQ(record.detail, "size=1 GiB " + scratch.folder().string() + " x");
    EXPECT_EQ(record.versions.at("env:NCCL_TEST_ONLY"), "x");
    settings.dir = scratch.path("absent");
    EXPECT_THAT(testing::error_of([&] { run({entry}); }), HasSubstr("is not a folder"));
}

agent::WatchEnd watch_counter(const agent::MonitorContext& context) {
    return [&context, before = platform::read_file(context.root / "counter")]() -> std::vector<Record> {
        return {{.outcome = Outcome::failed,
                 .detail = before + " to " + platform::read_file(context.root / "counter")}};
    };
}

agent::WatchEnd watch_nothing(const agent::MonitorContext& /*context*/) {
    throw Error("the sensor is gone");
}

TEST_F(AgentTest, WatchesReadBeforeAndAfterTheLoad) {
    const std::vector<agent::HealthMonitor> watches{{"counter", "", watch_counter},
                                                    {"broken", "", watch_nothing}};
    settings.monitors = watches;
    const std::string counter = node.files.write("counter", "0");
    const std::vector<Record> records = run({script("load", print_ok + ("printf 7 > " + counter))});
    ASSERT_EQ(records.size(), 3U);
    EXPECT_EQ(records[1].benchmark, "counter");
    EXPECT_EQ(records[1].detail, "0 to 7");
    EXPECT_EQ(records[1].run, records[0].run);
    EXPECT_EQ(records[2].outcome, Outcome::error);
    EXPECT_EQ(records[2].detail, "the sensor is gone");
}

TEST_F(AgentTest, ProgressInALogIsPlainLines) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> log(std::fopen(scratch.path("log").c_str(), "w"),
                                                              std::fclose);
    settings.progress = log.get();
    run({script("a", print_ok)});
    EXPECT_THAT(platform::read_file(scratch.path("log")),
                ::testing::StartsWith("[1/1] a: started\n[1/1] a: 1 ok"));
}

}  // namespace
}  // namespace fleetvet
