// `run`, `list`, `doctor` and `order`, as an operator uses them.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <set>
#include <thread>

#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "platform/files.hpp"
#include "platform/process.hpp"
#include "tests/agent/fake_node.hpp"
#include "tests/support/program.hpp"

namespace fleetvet {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::vector<Record> records_in(const std::string& text) {
    std::vector<Record> records;
    for (const std::string& line : split(text, '\n')) {
        if (!line.empty()) records.push_back(parse_record(line));
    }
    return records;
}

/// The node is a fixture, so that the GPUs of the machine that runs the tests play no part.
class RunTest : public ::testing::Test {
protected:
    RunTest() { fleetvet.environment["FLEETVET_ROOT"] = node.root(); }

    std::string suite_of(const std::string& script, const std::string& more = "") const {
        fleetvet.files.write("bench.sh", script);
        return fleetvet.files.write(
            "suite.yaml", fmt::format("settle: 0s\nbenchmarks:\n  - {{name: mine, command: [sh, {}]{}}}\n",
                                      fleetvet.files.path("bench.sh"), more));
    }

    /// Runs a copy of the program that has no workers.
    testing::Finished without_workers(std::vector<std::string> arguments) const {
        const fs::path tree = fleetvet.files.path("bare");
        fs::create_directories(tree / "bin");
        fs::copy(testing::build_folder() / "bin/fleetvet", tree / "bin", fs::copy_options::skip_existing);
        fs::create_directories(tree / "libexec/fleetvet");
        fs::copy(testing::build_folder() / "libexec/fleetvet/fleetvet-reaper", tree / "libexec/fleetvet",
                 fs::copy_options::skip_existing);
        if (!fs::exists(tree / "share"))
            fs::create_directory_symlink(testing::build_folder() / "share", tree / "share");
        arguments.insert(arguments.begin(), tree / "bin/fleetvet");
        return testing::Running(arguments, {{"FLEETVET_ROOT", node.root()},
                                            {"FLEETVET_LOCK", tree / "lock"},
                                            {"XDG_STATE_HOME", tree / "state"},
                                            {"XDG_CONFIG_HOME", tree / "config"}})
            .wait();
    }

    testing::FakeNode node;
    testing::Operator fleetvet;
};

TEST_F(RunTest, TheQuickSuiteMeasuresTheHost) {
    const testing::Finished finished =
        fleetvet({"run", "--only", "cpu-gemm,cpu-memory", "--only", "cpu-latency", "--json", "--node", "n7"});
    ASSERT_EQ(finished.status, 0) << finished.out << finished.err;
    std::set<std::string> kinds;
    for (const Record& record : records_in(finished.out)) {
        kinds.insert(split(record.metric, '_').at(0));
        EXPECT_EQ(record.node, "n7");
        EXPECT_TRUE(record.required);
        EXPECT_TRUE(record.device.starts_with("numa"));
    }
    EXPECT_THAT(kinds,
                ::testing::UnorderedElementsAre("fp32", "fp64", "copy", "scale", "add", "triad", "chase"));
    EXPECT_THAT(finished.err, HasSubstr("[3/3] cpu-latency"));
}

TEST_F(RunTest, TheExitStatusTellsTheWorstOutcome) {
    const auto status = [&](const std::string& outcomes, const std::string& more = "") {
        const std::string script = "for o in " + outcomes + R"(; do echo "{\"outcome\":\"$o\"}"; done)";
        return fleetvet({"run", "--suite", suite_of(script, more)}).status;
    };
    EXPECT_EQ(status("unsupported"), 0);
    EXPECT_EQ(status("unsupported", ", required: true"), 3);
    for (const char* outcome : {"timeout", "busy", "error"}) EXPECT_EQ(status(outcome), 3) << outcome;
    EXPECT_EQ(status("error failed"), 1);
    EXPECT_EQ(fleetvet({"run", "--only", "cpu-gem"}).status, 2);
    EXPECT_EQ(fleetvet({"run", "--only", ","}).status, 2);
}

TEST_F(RunTest, ABenchmarksTextCannotDriveTheTerminal) {
    const testing::Finished finished =
        fleetvet({"run", "--no-store", "--suite",
                  suite_of(R"(printf '%s\n' '{"outcome":"busy","detail":"\u001b[2J"}')")});
    EXPECT_THAT(finished.out, AllOf(HasSubstr("busy: \\x1b[2J"), Not(HasSubstr("\x1b"))));
    EXPECT_FALSE(fs::exists(fleetvet.files.path("state/fleetvet/fleetvet.db")));
}

TEST_F(RunTest, CtrlCLeavesNoChildrenAndASecondRunMeanwhileIsBusy) {
    const std::string pid_file = fleetvet.files.path("pid");
    const std::string suite =
        suite_of(R"(echo '{"metric":"m","better":"higher","values":[1]}'; sleep 1000 & echo $! > )" +
                 pid_file + "; wait");
    testing::Running first = fleetvet.start({"run", "--suite", suite, "--json"});
    for (int tries = 0; tries < 6000 && platform::read_attribute(pid_file).value_or("").empty(); ++tries)
        std::this_thread::sleep_for(10ms);

    const testing::Finished second = fleetvet({"run", "--suite", suite, "--json"});
    EXPECT_EQ(second.status, 3);
    EXPECT_EQ(records_in(second.out).at(0).outcome, Outcome::busy);

    ASSERT_EQ(::kill(first.pid(), SIGINT), 0);
    const testing::Finished finished = first.wait();
    EXPECT_EQ(finished.status, 3);
    EXPECT_EQ(records_in(finished.out).at(0).metric, "m");
    EXPECT_FALSE(fs::exists("/proc/" + platform::read_attribute(pid_file).value()));
    EXPECT_THAT(fleetvet({"export", "--format", "records"}).out, HasSubstr(R"("metric":"m")"));
}

TEST_F(RunTest, TheConfigNamesTheSuiteTheCohortAndTheProfile) {
    suite_of(R"(echo "{\"metric\":\"$NCCL_TEST_ONLY\",\"better\":\"higher\",\"values\":[1]}")");
    fleetvet.files.write("site.yaml", "environment: {NCCL_TEST_ONLY: from-profile}\n");
    const std::string config =
        fleetvet.files.write("config.yaml", "suite: suite.yaml\nprofile: site.yaml\ncohort: rack\n");
    const Record record = records_in(fleetvet({"run", "--config", config, "--json"}).out).at(0);
    EXPECT_EQ(record.metric, "from-profile");
    EXPECT_EQ(record.cohort, "rack");
}

TEST_F(RunTest, HardwareWithNoWorkerIsNeverHealthy) {
    const testing::Finished finished = without_workers({"run", "--only", "cpu-gemm"});
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.out, HasSubstr("error: the worker fleetvet-host was not built"));
    const testing::Finished doctor = without_workers({"doctor"});
    EXPECT_EQ(doctor.status, 3);
    EXPECT_THAT(doctor.out, AllOf(HasSubstr("not built"), HasSubstr("cure: ")));
}

TEST_F(RunTest, AMissingGpuWorkerMattersOnlyWhereThereAreOrWereGpus) {
    const std::vector<std::string> gemm{"run", "--only", "gpu-gemm", "--json"};
    const auto first_record = [&] { return records_in(without_workers(gemm).out).at(0); };
    const Record no_gpu = first_record();
    EXPECT_EQ(no_gpu.outcome, Outcome::unsupported);
    EXPECT_FALSE(no_gpu.required);

    node.add_gpu("0000:9b:00.0");
    const Record with_gpu = first_record();
    EXPECT_EQ(with_gpu.outcome, Outcome::error);

    node.remove_gpu("0000:9b:00.0");
    const Record vanished = first_record();
    EXPECT_TRUE(vanished.required);
    EXPECT_EQ(vanished.cohort, with_gpu.cohort);
}

TEST_F(RunTest, AnXidInTheKernelLogFailsTheRun) {
    node.add_gpu("0000:9b:00.0");
    node.files.write("dev/kmsg", "4,9,1000,-;NVRM: Xid (PCI:0000:9b:00): 95, Uncontained: LTC TAG\n");
    const testing::Finished finished = fleetvet({"run", "--only", "gpu-xid"});
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.out, HasSubstr("failed: Xid 95 (uncontained memory error)"));
}

TEST_F(RunTest, ThePyTorchSuiteIsUnsupportedWithoutPyTorch) {
    if (!platform::find_program("python3")) GTEST_SKIP() << "there is no python3";
    fleetvet.files.write("python/sitecustomize.py", "import sys\nsys.modules['torch'] = None\n");
    fleetvet.environment["PYTHONPATH"] = fleetvet.files.path("python");
    const testing::Finished finished = fleetvet({"run", "--suite", "pytorch"});
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.out, HasSubstr("unsupported: PyTorch is not installed"));
}

TEST_F(RunTest, ListAndDoctorDescribeTheNode) {
    EXPECT_THAT(fleetvet({"list"}).out,
                AllOf(HasSubstr("cpu-latency"), HasSubstr("quick"), HasSubstr("pai-ppu")));
    EXPECT_THAT(fleetvet({"list", "cpu-memory"}).out, HasSubstr("copy, scale, add, triad"));
    EXPECT_THAT(fleetvet({"list", "--json"}).out, HasSubstr(R"("worker":"host","built":true)"));
    fleetvet.environment["NCCL_P2P_DISABLE"] = "1";
    const testing::Finished doctor = fleetvet({"doctor", "--json"});
    EXPECT_EQ(doctor.status, 0) << doctor.out;
    EXPECT_THAT(doctor.out, AllOf(HasSubstr(R"({"topic":"gpu","status":"absent")"),
                                  HasSubstr("NCCL_P2P_DISABLE=1 sends")));
}

TEST_F(RunTest, OrderPairsTheBridgedGpusFromAFileOrTheStore) {
    std::string lines;
    for (int from = 0; from < 4; ++from) {
        for (int to = 0; to < 4; ++to) {
            lines += fmt::format(
                R"({{"node":"n1","benchmark":"gpu-copy","metric":"p2p_ce_1GiB","device":"gpu{}","peer":"gpu{}",)"
                R"("unit":"GB/s","better":"higher","values":[{}]}})"
                "\n",
                from, to, from % 2 == to % 2 ? 200 : 50);
        }
    }
    const std::string file = fleetvet.files.write("matrix.jsonl", lines);
    EXPECT_THAT(fleetvet({"order", file, "--tp", "2"}).out,
                AllOf(HasSubstr("CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0,2,1,3"),
                      HasSubstr("0,1,2,3 reaches 25%")));
    EXPECT_THAT(fleetvet({"order", file, "--tp", "2", "--score", "3,1,0,2", "--json"}).out,
                HasSubstr(R"("score":1.0)"));
    EXPECT_THAT(fleetvet({"order", file, "--tp", "3"}).err, HasSubstr("does not divide"));
    EXPECT_THAT(fleetvet({"order", file, "--tp", "2", "--node", "n2"}).err, HasSubstr("among 'n1'"));

    ASSERT_EQ(fleetvet({"run", "--suite", suite_of("echo '{\"outcome\":\"unsupported\"}'")}).status, 0);
    EXPECT_THAT(fleetvet({"order", "--tp", "2"}).err, HasSubstr("fleetvet run --only gpu-copy"));
    ASSERT_EQ(fleetvet({"import", file}).status, 0);
    EXPECT_THAT(fleetvet({"order", "--tp", "2"}).out, HasSubstr("CUDA_VISIBLE_DEVICES=0,2,1,3"));
}

}  // namespace
}  // namespace fleetvet
