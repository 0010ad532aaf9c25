// gpu-integrity over the stand-ins, whose faults are in tests/gpu_standin/node.cpp.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "microbench/gpu/runtime/integrity_kernel.hpp"
#include "tests/microbench/gpu/standin_node.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

constexpr const char* brief_integrity = "gpu gpu-integrity launches=2 rounds=2";

TEST(GpuIntegrity, SoundGpusAgreeAndOtherInputsGiveOtherDigests) {
    StandinNode node(2);
    std::set<std::string> digests;
    for (const char* seed : {"0", "8"}) {
        node.environment["FLEETVET_SEED"] = seed;
        const Printed printed = node.worker(brief_integrity);
        EXPECT_THAT(printed.problems(), IsEmpty());
        for (const Record& record : printed.records) {
            EXPECT_EQ(record.digest, printed.of(record.metric, "gpu0").digest);
            EXPECT_THAT(record.digest_of, StartsWith(fmt::format("seed={} 2x2 ", seed)));
        }
        EXPECT_THAT(printed.records, SizeIs(2 * 12));
        digests.insert(printed.of("fp32_errors", "gpu1").digest);
    }
    digests.insert(node.worker(brief_integrity + std::string(" seed=9")).of("fp32_errors", "gpu1").digest);
    EXPECT_THAT(digests, SizeIs(3));
}

TEST(GpuIntegrity, NamesTheSmThatGetsOneBitWrongInEveryUnit) {
    EXPECT_THAT(StandinNode(2, "multiprocessors=4 gpu1.bad_sm=2").worker(brief_integrity).problems(),
                AllOf(SizeIs(12), Each(AllOf(StartsWith("failed gpu1"), HasSubstr("SM 2 gave other bits")))));
}

TEST(GpuIntegrity, CatchesAFaultThatMostLaunchesDoNotShow) {
    EXPECT_THAT(StandinNode(1, "bad_sm=1 bad_sm_once_in=20")
                    .worker("gpu gpu-integrity units=fp32 launches=400 rounds=1")
                    .problems(),
                ElementsAre(HasSubstr("SM 1 gave other bits in fp32")));
}

TEST(GpuIntegrity, LeavesAFaultOfAllSmsToTheVote) {
    const Printed printed = StandinNode(2, "gpu1.all_sms_wrong=1").worker(brief_integrity);
    EXPECT_THAT(printed.problems(), IsEmpty());
    EXPECT_NE(printed.of("tensor_bf16_errors", "gpu0").digest,
              printed.of("tensor_bf16_errors", "gpu1").digest);
}

TEST(GpuIntegrity, DoesNotPassAGpuOfWhichSomeSmsGotNoWork) {
    EXPECT_THAT(StandinNode(1, "multiprocessors=3 idle_sms=1").worker(brief_integrity).problems(),
                ElementsAre(AllOf(StartsWith("error gpu0"), HasSubstr("only 2 of 3 SMs"))));
}

TEST(GpuGemm, GivesADigestThatFollowsTheSeedAndShowsAWrongBit) {
    // Two products are checked, two size the step, one is timed, and the sixth gives the digest.
    const StandinNode node(3, "gpu2.flip_at=6");
    const std::string command =
        "gpu gpu-gemm precisions=bf16 shapes=32 step_time=0s warm_up=0s min_steps=1 max_steps=1";
    const Printed printed = node.worker(command + " seed=1");
    const Record& sound = printed.of("bf16_32x32x32", "gpu0");
    EXPECT_EQ(printed.of("bf16_32x32x32", "gpu1").digest, sound.digest);
    EXPECT_EQ(printed.of("bf16_32x32x32", "gpu2").digest_of, sound.digest_of);
    EXPECT_NE(printed.of("bf16_32x32x32", "gpu2").digest, sound.digest);
    const Printed other_night = node.worker(command + " seed=2");
    EXPECT_NE(other_night.of("bf16_32x32x32", "gpu0").digest, sound.digest);
    EXPECT_NE(other_night.of("bf16_32x32x32", "gpu0").digest_of, sound.digest_of);
}

TEST(GpuGemm, CatchesAProductThatWritesNothing) {
    for (const std::string product : {"3", "4", "5"}) {
        const Printed printed =
            StandinNode(1, "idle_product_at=" + product)
                .worker(
                    "gpu gpu-gemm precisions=bf16 shapes=32 step_time=0s warm_up=0s min_steps=1 max_steps=1");
        EXPECT_EQ(printed.of("bf16_32x32x32", "gpu0").outcome, Outcome::failed) << product;
    }
}

/// Shows the results in place of spoiling them.
struct Recorder {
    std::vector<microbench::Word> results;
    microbench::Word result(microbench::Word bits) { return results.emplace_back(bits); }
};

TEST(IntegrityKernel, InputsFillTheirRangeAndStayWithinIt) {
    for (const unsigned exponents : {1U, 8U, 256U}) {
        Recorder recorder;
        microbench::IntegrityLane lane(recorder, 0, 1, exponents);
        // On the host this passes on two of its inputs.
        for (int round = 0; round < 5000; ++round) lane.exercise(microbench::ExecutionUnit::tensor_fp64);
        std::set<int> seen;
        for (const microbench::Word bits : recorder.results)
            seen.insert(std::ilogb(microbench::same_bits<double>(bits)));
        EXPECT_EQ(*seen.begin(), -static_cast<int>(exponents));
        EXPECT_THAT(seen, SizeIs(2 * exponents));
    }
}

}  // namespace
}  // namespace fleetvet::testing
