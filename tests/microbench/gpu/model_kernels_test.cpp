// The unchanged fleetvet-cudnn over the stand-ins, whose cuDNN runs a graph at the rate `gemm`.

#include <gmock/gmock.h>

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

constexpr const char* few_steps = " warm_up=0s max_steps=2 ";

Printed attention(const StandinNode& node, const std::string& parameters) {
    return node.worker(std::string("cudnn gpu-attention") + few_steps + parameters);
}

Printed convolution(const StandinNode& node, const std::string& parameters) {
    return node.worker(std::string("cudnn gpu-convolution") + few_steps + parameters);
}

TEST(GpuAttention, ReportsEachPassAndMaskAtTheRateOfTheDevice) {
    // Seven heads are two rounds of the three that differ, and one more.
    const Printed printed =
        attention(StandinNode(2, "gemm=4e7 gpu1.gemm_speed=0.5"), "shapes=b1h7s24d16,b2h1s9d8");
    EXPECT_THAT(printed.problems(), IsEmpty());
    EXPECT_THAT(printed.records, SizeIs(16));
    for (const std::string kind : {"causal_forward", "causal_backward", "full_forward", "full_backward"}) {
        printed.expect_steps(4e-5, "bf16_b1h7s24d16_" + kind, "gpu0");
        printed.expect_steps(2e-5, "bf16_b2h1s9d8_" + kind, "gpu1");
    }
    EXPECT_EQ(printed.records.at(0).versions.at("cudnn"), "9.19.0");
}

TEST(GpuAttention, StaysWithinItsBoundsAtTheFullHeadSize) {
    EXPECT_THAT(attention(StandinNode(1, "memory=8388608"), "shapes=b1h1s64d128").problems(), IsEmpty());
}

TEST(GpuAttention, CatchesOneFlippedLowBitInAnyForwardLaunchOfABatch) {
    // Three launches prove the plan, and three more size the batch.
    for (const char* launch : {"7", "8", "9"}) {
        const StandinNode node(2, std::string("gemm=4e7 gpu1.cudnn_flip_at=") + launch);
        const Printed printed = attention(node, "shapes=b2h2s16d16 masks=full");
        EXPECT_THAT(printed.problems(),
                    ElementsAre(AllOf(StartsWith("failed gpu1 bf16_b2h2s16d16_full_forward"),
                                      HasSubstr("different bits"))));
        EXPECT_THAT(printed.devices_with("bf16_b2h2s16d16_full_backward"), ElementsAre("gpu0", "gpu1"));
    }
}

TEST(GpuAttention, HoldsEveryBackwardLaunchAgainstTheReferenceThoughItsLowBitsVary) {
    const std::string parameters = "shapes=b2h2s16d16 masks=causal passes=backward";
    EXPECT_THAT(attention(StandinNode(1, "gemm=4e7 cudnn_flip_at=9"), parameters).problems(), IsEmpty());
    EXPECT_THAT(
        attention(StandinNode(1, "gemm=4e7 cudnn_flip_at=9 cudnn_flip_bit=14"), parameters).problems(),
        ElementsAre(AllOf(StartsWith("failed gpu0"), HasSubstr("1 wrong word, the first at index 1023"))));
}

TEST(GpuAttention, DoesNotBlameTheGpuForResultsThatWereNeverRightOrNeverRepeated) {
    for (const char* fault : {"cudnn_flip_at=-1 cudnn_flip_bit=14", "cudnn_flip_at=2"}) {
        EXPECT_THAT(attention(StandinNode(1, fault), "shapes=b2h2s16d16").problems(),
                    ElementsAre(AllOf(StartsWith("error gpu0"), HasSubstr("if other GPUs pass"))));
    }
}

TEST(GpuAttention, GivesTheVoteALowBitThatIsAlwaysWrong) {
    const StandinNode node(4, "gpu2.cudnn_flip_at=-1 gpu3.cudnn_tile=2");
    const std::string metric = "bf16_b2h2s16d16_full_forward";
    const Printed printed = attention(node, "shapes=b2h2s16d16 masks=full seed=1");
    EXPECT_THAT(printed.problems(), IsEmpty());
    const Record& sound = printed.of(metric, "gpu0");
    EXPECT_EQ(printed.of(metric, "gpu1").digest, sound.digest);
    EXPECT_EQ(printed.of(metric, "gpu2").digest_of, sound.digest_of);
    EXPECT_NE(printed.of(metric, "gpu2").digest, sound.digest);
    EXPECT_NE(printed.of(metric, "gpu3").digest_of, sound.digest_of);
    EXPECT_THAT(printed.of("bf16_b2h2s16d16_full_backward", "gpu0").digest, IsEmpty());

    const Printed other_night = attention(node, "shapes=b2h2s16d16 masks=full passes=forward seed=2");
    EXPECT_NE(other_night.of(metric, "gpu0").digest, sound.digest);
    EXPECT_NE(other_night.of(metric, "gpu0").digest_of, sound.digest_of);
}

TEST(GpuAttention, RefusesACudnnWithKnownBugsOrOfAnotherCuda) {
    EXPECT_THAT(attention(StandinNode(1, "cudnn_version=91001"), "shapes=b1h1s128d8").problems(),
                AllOf(SizeIs(4), Each(AllOf(StartsWith("unsupported"), HasSubstr("install 9.10.2")))));
    EXPECT_THAT(attention(StandinNode(1, "cudnn_cudart=7050"), "shapes=b1h1s128d8").problems(),
                ElementsAre(AllOf(StartsWith("unsupported"), HasSubstr("needs libcublasLt of CUDA 7"))));
}

TEST(GpuAttention, DoesWhatAnOlderCudnnLeavesToItsCaller) {
    const Printed printed =
        attention(StandinNode(1, "cudnn_version=90100"), "shapes=b1h1s128d8,b1h1s16d8 masks=causal");
    EXPECT_THAT(printed.problems(),
                ElementsAre(AllOf(StartsWith("unsupported gpu0 bf16_b1h1s16d8_causal_backward"),
                                  HasSubstr("multiple of 128"))));
}

TEST(GpuAttention, SaysWhatTheGpuLacksAndWhatIsWrongWithAShape) {
    EXPECT_THAT(attention(StandinNode(1, "capability=75"), "shapes=b1h1s16d8").problems(),
                AllOf(SizeIs(4), Each(AllOf(StartsWith("unsupported"), HasSubstr("capability 8.0")))));
    const StandinNode node(1);
    EXPECT_THAT(attention(node, "masks=full").problems(),
                AllOf(SizeIs(4), Each(HasSubstr("too much for this GPU"))));
    for (const std::string shape : {"4x32", "b1h1s16", "b0h1s16d8", "b1h1s16d8x", "b1h1s16d12", "b1h1s1d8",
                                    "bh1s16d8", "b99999h99999s99999d8"}) {
        EXPECT_THAT(attention(node, "shapes=" + shape).problems(),
                    ElementsAre(AllOf(StartsWith("error"), HasSubstr(shape))));
    }
}

TEST(GpuConvolution, ReportsEachPassAtTheRateOfTheDevice) {
    // The first has over 256 terms in every pass's sums, so its whole inputs are sparse.
    const Printed printed = convolution(StandinNode(2, "gemm=2e8 gpu1.capability=70 memory=4194304"),
                                        "shapes=n3h10c32k40r3s1,n2h7c8k16r3s2,n1h6c16k8r1s2,n1h4c8k8r7s1");
    EXPECT_THAT(printed.problems(), IsEmpty());
    for (const std::string pass : {"forward", "dgrad", "wgrad"}) {
        printed.expect_steps(2e-4, "bf16_n3h10c32k40r3s1_" + pass, "gpu0");
        printed.expect_steps(2e-4, "fp16_n2h7c8k16r3s2_" + pass, "gpu1");
    }
}

TEST(GpuConvolution, CatchesALowBitThatIsWrongOnceOrAlways) {
    const std::string parameters = "shapes=n2h7c8k16r3s2 passes=wgrad";
    EXPECT_THAT(convolution(StandinNode(1, "cudnn_flip_at=11"), parameters).problems(),
                ElementsAre(AllOf(StartsWith("failed gpu0"), HasSubstr("different bits"))));
    EXPECT_THAT(convolution(StandinNode(1, "cudnn_flip_at=-1"), parameters).problems(),
                ElementsAre(AllOf(StartsWith("error gpu0"), HasSubstr("1 wrong word"))));
}

TEST(GpuConvolution, GivesEachPassADigestThatFollowsTheSeed) {
    const StandinNode node(2);
    const Printed first = convolution(node, "shapes=n2h7c8k16r3s2 seed=1");
    const Printed second = convolution(node, "shapes=n2h7c8k16r3s2 seed=2");
    for (const std::string pass : {"forward", "dgrad", "wgrad"}) {
        const std::string metric = "bf16_n2h7c8k16r3s2_" + pass;
        EXPECT_EQ(first.of(metric, "gpu0").digest, first.of(metric, "gpu1").digest);
        EXPECT_NE(first.of(metric, "gpu0").digest, second.of(metric, "gpu0").digest);
    }
}

TEST(WithoutCudnn, ANodeIsMeasuredByTheRestAndNothingIsRequiredOfIt) {
    StandinNode node(2);
    node.system.files.write("broken/libcudnn.so.9", "");
    node.environment["LD_LIBRARY_PATH"] =
        node.system.files.path("broken") + ':' + node.environment["LD_LIBRARY_PATH"];
    Printed printed = node.run("[{name: gpu-attention}]");
    std::erase_if(printed.records, [](const Record& record) { return record.benchmark != "gpu-attention"; });
    EXPECT_THAT(printed.problems(),
                ElementsAre(AllOf(StartsWith("unsupported"), HasSubstr("cuDNN 9 does not load"))));
    for (const Record& record : printed.records) EXPECT_FALSE(record.required);
}

}  // namespace
}  // namespace fleetvet::testing
