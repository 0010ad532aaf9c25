#include "formats/timings/timings.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "formats/timings/torch_trace.hpp"
#include "tests/support/program.hpp"
#include "tests/synthetic/job.hpp"
#include "validator/triage/stragglers.hpp"

namespace fleetvet::testing {
namespace {

std::string reread(const std::string& table) {
    const Scratch files;
    return to_table(formats::read_timings({files.write("t.csv", table)}).timings);
}

TEST(TimingTable, ATableAsPeopleSaveItReadsLikeACleanOne) {
    const std::string clean = "rank,step,op,duration,stage,node\n7,0,fwd,1.5,0,n1\n3,1,fwd,2.25,1,n2\n";
    EXPECT_EQ(reread(clean), clean);
    EXPECT_EQ(reread("\xef\xbb\xbfMy job\r\n\r\nHost;Duration (ms);OpType;Step;Rank;dp_rank;Stage\r\n"
                     "n1;1,5;fwd;90;7;0;0\r\nn2;2,25;\"fwd\";100;3,0;0;1\r\n"),
              clean);
    // Two ranks' files joined, a gap, and a row that is still being written.
    EXPECT_EQ(reread("rank,step,op,duration,stage,node\n7,0,fwd,1.5,0,n1\n7,1,fwd,NaN,0,n1\n"
                     "rank,step,op,duration,stage,node\n3,1,fwd,2.25,1,n2\n3,2,fw"),
              clean);
}

TEST(TimingTable, BadInputNamesItsCause) {
    for (const auto& [table, cause] :
         {std::pair("rank,step,op\n0,0,a\n", "t.csv:1: no column is called duration"),
          {"rank,step,op,duration\n", "has no timings"},
          {"", "is empty"},
          {"rank,rank,step,op,duration\n", "two columns"},
          {"rank,step,op,duration\n0,0,a,-1\n", "t.csv:2: the duration is -1"},
          {"rank,step,op,duration\n0,0,a,fast\n", "'fast' is not a number"},
          {"rank,step,op,duration\n0.5,0,a,1\n", "not a whole number"},
          {"rank,step,op,duration\n0,0,a,1,5\n", "it has 5 fields"},
          {"rank,step,op,duration,node\n0,0,a,1,x\n0,1,a,1,y\n", "rank 0 is on 'x' and on 'y'"},
          {"{\"a\": 1}", "no traceEvents"},
          {"{\"traceEvents\": [", "not whole JSON"}})
        EXPECT_THAT(error_of([text = table] { (void)reread(text); }), ::testing::HasSubstr(cause));
}

/// Synthetic, in the layout of Kineto's output_json.cpp. The GPU runs 500 µs behind the host, so each step's
/// kernels begin during the next ProfilerStep.
std::string gpu_trace(int rank, int gemm_us, int gemms = 1) {
    std::string events;
    const auto add = [&](const char* category, const std::string& name, int start, int length,
                         int correlation) {
        events += fmt::format(
            R"({{"ph":"X","cat":"{}","name":"{}","ts":{}.000,"dur":{},"args":{{"correlation":{}}}}},)",
            category, name, start, length, correlation);
    };
    for (int step = 0; step < 4; ++step) {
        const int start = 500 * step;
        add("user_annotation", fmt::format("ProfilerStep#{}", step + 5), start, 490, 0);
        add("gpu_user_annotation", fmt::format("ProfilerStep#{}", step + 5), start + 500, 490, 0);
        add("gpu_user_annotation", "nccl:all_reduce", start + 500, 400, 0);
        add("cpu_op", "aten::mm", start + 1, 300, 0);
        add("cuda_runtime", "cudaLaunchKernel", start + 2, 1, 10 * step + 1);
        add("cuda_driver", "cuLaunchKernelEx", start + 4, 1, 10 * step + 2);
        for (int stream = 0; stream < gemms; ++stream)
            add("kernel", "sm90_xmma_gemm", start + 500, gemm_us, 10 * step + 1);
        add("kernel", "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
            start + 500 + gemm_us, 400 - gemm_us, 10 * step + 2);
    }
    return fmt::format(
        R"({{"distributedInfo":{{"backend":"nccl","rank":{},"world_size":6}},"traceEvents":[{}{{"ph":"i"}}]}})",
        rank, events);
}

TEST(TorchTrace, KernelsCountForTheStepThatLaunchedThemAndNcclsApart) {
    const formats::TorchTrace trace =
        formats::read_torch_trace(gpu_trace(3, 100, 2), "t").value_or(formats::TorchTrace{});
    EXPECT_EQ(trace.rank, 3);
    ASSERT_EQ(trace.steps.size(), 4);
    for (const formats::TorchTrace::Step& step : trace.steps) {
        EXPECT_DOUBLE_EQ(step.compute_ms, 0.1);  // the two streams overlap
        EXPECT_DOUBLE_EQ(step.communication_ms, 0.3);
    }
    EXPECT_EQ(trace.steps[0].number, 5);
}

TEST(TorchTrace, RanksThatLaunchOtherKernelsAreNoPeersAndAMissingOneIsADoubt) {
    const Scratch files;
    for (int rank = 0; rank < 5; ++rank)
        files.write(fmt::format("t/{}.json", rank),
                    rank < 3 ? gpu_trace(rank, rank == 1 ? 110 : 100) : gpu_trace(rank, 200, 2));
    files.write("t/args.json", "{\"lr\": 1}");
    files.write("t/log.txt", "hello\n");
    const Triage triage = validator::find_stragglers(formats::read_timings({files.path("t")}).timings);
    ASSERT_EQ(names_in(triage), "1");
    EXPECT_NEAR(triage.suspects[0].slowdown.value_or(0), 0.1, 1e-4);
    EXPECT_THAT(triage.doubts, ::testing::ElementsAre(::testing::HasSubstr("6 ranks, and only 5")));
    files.write("t/again.json", gpu_trace(0, 100));
    EXPECT_THAT(error_of([&] { (void)formats::read_timings({files.path("t")}); }),
                ::testing::HasSubstr("of one run"));
}

TEST(TorchTrace, AFewLaunchesMoreInSomeStepsStillShowTheStages) {
    const Scratch files;
    for (int rank = 0; rank < 4; ++rank) {
        std::string events;
        for (int step = 0; step < 3; ++step) {
            events +=
                fmt::format(R"({{"ph":"X","cat":"cpu_op","name":"ProfilerStep#{}","ts":{},"dur":900}},)",
                            step, 1000 * step);
            for (int i = 0; i < (rank < 2 ? 400 : 600) + step; ++i)
                events += fmt::format(R"({{"ph":"X","cat":"kernel","name":"gemm","ts":{},"dur":1}},)",
                                      1000 * step + i);
        }
        files.write(fmt::format("t/rank{}.json", rank), R"({"traceEvents":[)" + events + "{}]}");
    }
    const Triage triage = validator::find_stragglers(formats::read_timings({files.path("t")}).timings);
    EXPECT_EQ(names_in(triage), "");
    EXPECT_EQ(triage.groups, 2);
}

/// Recorded with PyTorch and Gloo on a busy machine, and cut to the larger operators. Rank 2 had four times
/// the batch.
TEST(TorchTrace, ARealRecordingNamesTheRankThatWasGivenMoreWork) {
    const JobTimings timings =
        formats::read_timings({source_folder() / "tests/formats/timings/ddp-on-cpu"}).timings;
    EXPECT_EQ(timings.steps, 12);
    const Triage triage = validator::find_stragglers(timings);
    ASSERT_EQ(names_in(triage), "2");
    EXPECT_EQ(triage.suspects[0].node, "vm");
    EXPECT_THAT(triage.suspects[0].evidence,
                ::testing::Contains(::testing::HasSubstr("the others wait for it")));
}

}  // namespace
}  // namespace fleetvet::testing
