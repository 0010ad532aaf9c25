// The unchanged fleetvet-nccl and fleetvet-nccl-mpi over the stand-ins, whose ring carries 0.002 GB/s.

#include <gmock/gmock.h>

#include "core/base/text.hpp"
#include "platform/process.hpp"
#include "tests/microbench/gpu/standin_node.hpp"
#include "tests/microbench/network/members.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

constexpr double ring = 0.002;
const std::string all_reduce = "nccl nccl operations=allreduce sizes=4KiB max_steps=3 busy_wait=0s";

TEST(Nccl, GivesTheRingsRateAsTheBusBandwidthOfEveryOperation) {
    for (const int gpus : {8, 3}) {
        const Printed printed = StandinNode(gpus).worker("nccl nccl sizes=1KiB,32KiB max_steps=3");
        EXPECT_THAT(printed.problems(), IsEmpty());
        const double others = (gpus - 1.0) / gpus;
        for (const auto& [operation, factor] : std::map<std::string, double>{{"allreduce_auto", 2 * others},
                                                                             {"allgather_auto", others},
                                                                             {"reducescatter_auto", others},
                                                                             {"alltoall", others},
                                                                             {"broadcast_auto", 1},
                                                                             {"sendrecv", 1}}) {
            for (const char* size : {"1KiB", "32KiB"}) {
                printed.expect_steps(ring, fmt::format("{}_{}gpu_{}_busbw", operation, gpus, size));
                printed.expect_steps(ring / factor, fmt::format("{}_{}gpu_{}_algbw", operation, gpus, size));
            }
        }
    }
}

TEST(Nccl, HasEveryRankRepeatAStepThatOneQueuedLate) {
    const Printed printed = StandinNode(3, "gpu1.late_gates=2").worker(all_reduce + " warm_up=0s");
    printed.expect_steps(ring, "allreduce_auto_3gpu_4KiB_busbw");
}

TEST(Nccl, RunsAtTheSpeedOfItsSlowestGpuAndListsItsGroup) {
    const Printed printed = StandinNode(3, "gpu1.nvlink_speed=0.5").worker(all_reduce);
    printed.expect_steps(ring / 2, "allreduce_auto_3gpu_4KiB_busbw");
    const Record& record = printed.of("allreduce_auto_3gpu_4KiB_busbw");
    EXPECT_THAT(record.group, ElementsAre("gpu0", "gpu1", "gpu2"));
    EXPECT_EQ(record.model, "Stand-in GPU");
    EXPECT_TRUE(record.versions.contains("nccl"));
}

TEST(Nccl, KeepsThePlatformsAlgorithmAndNamesIt) {
    StandinNode node(2);
    node.worker(all_reduce + " algorithm=ring").expect_steps(ring, "allreduce_ring_2gpu_4KiB_busbw");
    node.environment["NCCL_ALGO"] = "^NVLS";
    node.worker(all_reduce + " algorithm=ring").expect_steps(ring, "allreduce_not-nvls_2gpu_4KiB_busbw");
}

TEST(Nccl, CatchesAWrongValueInEveryOperation) {
    for (const std::string operation :
         {"allreduce", "allgather", "reducescatter", "broadcast", "alltoall", "sendrecv"}) {
        EXPECT_THAT(StandinNode(4, "gpu2.corrupt_collectives=1")
                        .worker("nccl nccl sizes=4KiB max_steps=1 operations=" + operation)
                        .problems(),
                    ElementsAre(AllOf(StartsWith("failed " + operation), HasSubstr("seen by gpu2"))));
    }
}

TEST(Nccl, CatchesOneWrongLaunchWhereverItFalls) {
    // It runs once untimed, twice alone, and then in batches of ten.
    for (const int launch : {1, 2, 4, 9, 13, 14}) {
        EXPECT_THAT(
            StandinNode(2, fmt::format("gpu1.corrupt_collective_at={}", launch))
                .worker("nccl nccl sizes=1KiB operations=allreduce warm_up=0s min_steps=2 max_steps=2")
                .problems(),
            ElementsAre(AllOf(StartsWith("failed allreduce"), HasSubstr("1 wrong word"))))
            << launch;
    }
}

TEST(Nccl, TimesOutOnceEvenIfTheAbortHangsToo) {
    EXPECT_THAT(StandinNode(4, "gpu1.hang_collectives=1 hang_abort=1")
                    .worker(all_reduce + " stall_timeout=1s")
                    .problems(),
                ElementsAre(StartsWith("timeout")));
}

TEST(Nccl, DoesNotRunOnAPartOfTheNode) {
    EXPECT_THAT(StandinNode(4, "gpu1.busy=1").worker(all_reduce).problems(),
                ElementsAre(StartsWith("busy: gpu1")));
    EXPECT_THAT(StandinNode(4, "gpu1.lost=1").worker(all_reduce).problems(),
                ElementsAre(StartsWith("error: gpu1 is lost")));
    EXPECT_THAT(StandinNode(1).worker(all_reduce).problems(),
                ElementsAre("unsupported: it needs 2 GPUs, and has 1"));
}

const std::string train_step = "nccl train-step models=32x64 tokens=32 max_steps=3 attention=none";

TEST(TrainStep, HidesEveryAllReduceThatTheNextProductDoesNotNeed) {
    const Printed printed = StandinNode(2).worker(train_step + " forms=compute,data,tensor");
    EXPECT_THAT(printed.problems(), IsEmpty());
    const double weights = 4 * 32 * 32 + 2 * 32 * 64;
    const double compute_ms = 1e3 * 6 * weights * 32 / 5e6;
    const auto all_reduce_ms = [](double values) { return 1e3 * 2 * values / 2e6; };
    printed.expect_steps(compute_ms, "32x64_32tok_compute", "gpu1");
    // Only the last gradient, attention's input, has no product left to hide behind.
    printed.expect_steps(compute_ms + all_reduce_ms(3 * 32 * 32), "32x64_32tok_data_2gpu");
    // The forward pass waits for its two sums of activations; the backward pass overlaps its two.
    printed.expect_steps(compute_ms / 2 + 2 * all_reduce_ms(32 * 32), "32x64_32tok_tensor_2gpu");
}

TEST(TrainStep, CatchesWrongSumsAndWrongProducts) {
    EXPECT_THAT(StandinNode(2, "gpu1.corrupt_collectives=1").worker(train_step + " forms=tensor").problems(),
                ElementsAre(AllOf(StartsWith("failed 32x64_32tok_tensor_2gpu"), HasSubstr("all-reduce"))));
    // Twelve products are checked twice each and run once untimed; this is in the first timed pass.
    EXPECT_THAT(StandinNode(2, "gpu1.flip_at=40").worker(train_step + " forms=data").problems(),
                ElementsAre(AllOf(StartsWith("failed 32x64_32tok_data_2gpu"), HasSubstr("seen by gpu1"))));
}

TEST(TrainStep, CatchesASumOrAProductThatWritesNothingInALaterStep) {
    // A step has four sums and twelve products, and the one before it left the right values in their place.
    EXPECT_THAT(StandinNode(2, "gpu1.idle_collective_at=10").worker(train_step + " forms=data").problems(),
                ElementsAre(AllOf(StartsWith("failed 32x64_32tok_data_2gpu"), HasSubstr("all-reduce"))));
    EXPECT_THAT(StandinNode(2, "gpu1.idle_product_at=52").worker(train_step + " forms=data").problems(),
                ElementsAre(AllOf(StartsWith("failed 32x64_32tok_data_2gpu"), HasSubstr("different bits"))));
}

TEST(TrainStep, SaysWhichModelsDoNotFit) {
    EXPECT_THAT(StandinNode(2).worker("nccl train-step forms=data attention=none").problems(),
                ElementsAre(StartsWith("unsupported bert-large_8192tok_data_2gpu"),
                            StartsWith("unsupported gpt2-large"), StartsWith("unsupported llama-7b")));
}

/// Two processes under OpenMPI, each with a stand-in node of its own, that talk through shared memory.
class AcrossNodes : public ::testing::Test {
protected:
    void SetUp() override {
        if (!std::filesystem::exists(program_) || !platform::find_program("mpirun")) GTEST_SKIP() << "no MPI";
    }

    [[nodiscard]] Printed run(const std::string& arguments, const std::string& second_node) const {
        const StandinNode node(2);
        std::vector<std::string> command = split(
            "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader "
            "--mca oob_tcp_if_include lo",
            ' ');
        for (const auto& [name, settings] :
             {std::pair<std::string, std::string>{"a", ""}, {"b", "seed=1 " + second_node}}) {
            if (name == "b") command.emplace_back(":");
            command.insert(command.end(), {"-n", "1", "env", "GPU_STANDIN=gpus=2 " + settings, program_});
            for (const std::string& word : split(arguments, ' ')) command.push_back(word);
            command.insert(command.end(), {"max_steps=3", "busy_wait=0s", "node=" + name});
        }
        return records_in(Running(command, node.environment).wait());
    }

private:
    std::filesystem::path program_ = build_folder() / "libexec/fleetvet/fleetvet-nccl-mpi";
};

/// The same two with no MPI, each started by itself as `scan` does.
std::array<Printed, 2> run_members(const std::string& second_node) {
    const StandinNode node(2);
    const std::string worker = build_folder() / "libexec/fleetvet/fleetvet-nccl";
    const auto start = [&](int rank, const std::string& settings) {
        std::vector<std::string> command{"/usr/bin/env", "GPU_STANDIN=gpus=2 " + settings, worker};
        for (const std::string& word :
             split("nccl sizes=4KiB operations=allreduce max_steps=3 busy_wait=0s", ' '))
            command.push_back(word);
        for (const std::string& word : member_arguments(2, rank)) command.push_back(word);
        return Running(command, node.environment);
    };
    Running first = start(0, "");
    Running second = start(1, "seed=1 " + second_node);
    return {records_in(first.wait()), records_in(second.wait())};
}

TEST(NcclMembers, EachPrintsTheGroupsResultForItself) {
    for (const Printed& printed : run_members("gpu1.nvlink_speed=0.5")) {
        printed.expect_steps(ring / 2, "allreduce_ring_2node_4gpu_4KiB_busbw");
        EXPECT_THAT(printed.records.at(0).group, ElementsAre(member_address(0), member_address(1)));
    }
}

TEST(NcclMembers, EachLearnsWhyAnotherCannotTakePart) {
    for (const Printed& printed : run_members("gpu0.busy=1"))
        EXPECT_THAT(printed.problems(), ElementsAre(StartsWith("busy: on " + member_address(1) + ", gpu0")));
}

TEST_F(AcrossNodes, EveryNodeGetsTheGroupsResult) {
    Printed printed = run("nccl sizes=4KiB", "gpu1.nvlink_speed=0.5");
    ASSERT_THAT(printed.records, SizeIs(2 * 6 * 2));
    std::erase_if(printed.records, [](const Record& record) { return record.node != "b"; });
    printed.expect_steps(ring / 2, "allreduce_ring_2node_4gpu_4KiB_busbw");
    printed.expect_steps(ring / 2, "alltoall_2node_4gpu_4KiB_busbw");
    EXPECT_THAT(printed.records.at(0).group, ElementsAre("a", "b"));
}

TEST_F(AcrossNodes, TheTrainingStepWaitsForTheSlowerNode) {
    Printed printed = run("train-step models=32x64 tokens=32", "gemm_speed=0.5");
    std::erase_if(printed.records, [](const Record& record) { return record.node != "a"; });
    printed.expect_steps(1e3 * (6 * 8192 * 32 / 2.5e6 + 1.5 * 2 * 3072 / 2e6), "32x64_32tok_data_2node_4gpu");
}

TEST_F(AcrossNodes, OneNodesTroubleCountsAgainstNone) {
    EXPECT_THAT(run("nccl sizes=4KiB", "gpu0.busy=1").problems(),
                AllOf(SizeIs(2), Each(StartsWith("busy: on b, gpu0"))));
    EXPECT_THAT(run("nccl sizes=4KiB", "gpu0.corrupt_collectives=1").problems(),
                AllOf(SizeIs(2), Each(AllOf(StartsWith("error allreduce"), HasSubstr("seen by gpu0 of b")))));
}

TEST_F(AcrossNodes, TwoProcessesMayNotShareAGpu) {
    EXPECT_THAT(run("nccl", "seed=0").problems(), AllOf(SizeIs(2), Each(HasSubstr("one process a node"))));
}

}  // namespace
}  // namespace fleetvet::testing
