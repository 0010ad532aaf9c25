// The parts of train-step that need cuDNN, over the stand-ins.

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

constexpr const char* small_layer =
    "nccl train-step models=256x32 tokens=16 sequence=8 warm_up=0s max_steps=1";

TEST(TrainStep, AddsAttentionUnderNamesOfItsOwn) {
    const Printed printed =
        StandinNode(2, "memory=16777216").worker(std::string(small_layer) + " forms=compute,data,tensor");
    EXPECT_THAT(printed.problems(), IsEmpty());
    const double products_ms = 1e3 * 6 * (4 * 256 * 256 + 2 * 256 * 32) * 16 / 5e6;
    // Seven products, halved by the mask, of each token with the 8 of its sequence.
    const double attention_ms = 1e3 * 7 * 16 * 8 * 256 / 5e6;
    const auto all_reduce_ms = [](double values) { return 1e3 * 2 * values / 2e6; };
    printed.expect_steps(products_ms, "256x32_16tok_compute", "gpu1");
    printed.expect_steps(products_ms + attention_ms, "256x32_16tok_seq8_compute", "gpu1");
    printed.expect_steps(products_ms + attention_ms + all_reduce_ms(3 * 256 * 256),
                         "256x32_16tok_seq8_data_2gpu");
    printed.expect_steps((products_ms + attention_ms) / 2 + 2 * all_reduce_ms(16 * 256),
                         "256x32_16tok_seq8_tensor_2gpu");
    EXPECT_EQ(printed.of("256x32_16tok_seq8_data_2gpu").versions.at("cudnn"), "9.19.0");
}

TEST(TrainStep, CatchesWrongAttentionAndGoesOnWhereOneGpuHasNone) {
    const std::string command = std::string(small_layer) + " forms=data,tensor";
    // Both passes are proven with three launches, and run once untimed.
    EXPECT_THAT(
        StandinNode(2, "memory=16777216 gpu1.cudnn_flip_at=9").worker(command).problems(),
        ElementsAre(AllOf(StartsWith("failed 256x32_16tok_seq8_data_2gpu"), HasSubstr("seen by gpu1"))));
    EXPECT_THAT(StandinNode(2, "memory=16777216 gpu1.capability=75").worker(command).problems(),
                ElementsAre(StartsWith("unsupported 256x32_16tok_seq8_data"),
                            StartsWith("unsupported 256x32_16tok_seq8_tensor")));
}

TEST(TrainStep, ShowsInTheTailOfDecodingAStutterThatTheMeanHides) {
    // One token in 25 has a slow product, and it is always the last of its four.
    const Printed printed = StandinNode(2, "gpu1.stutter_every=100")
                                .worker(
                                    "nccl train-step forms=decode models=16x16 decode_batch=16 sequence=4 "
                                    "warm_up=0s max_steps=2");
    EXPECT_THAT(printed.problems(), IsEmpty());
    const double product_ms = 1e3 * 2 * 16 * 16 * 16 / 5e6;
    const double token_ms = 6 * product_ms + 1e3 * 4 * 16 * 4 * 16 / 5e6;
    printed.expect_steps(token_ms, "16x16_decode_b16s4", "gpu0");
    printed.expect_steps(token_ms, "16x16_decode_b16s4_p99", "gpu0");
    printed.expect_steps(token_ms + 9 * product_ms / 25, "16x16_decode_b16s4", "gpu1");
    printed.expect_steps(token_ms + 9 * product_ms, "16x16_decode_b16s4_p99", "gpu1");
}

TEST(TrainStep, ChecksEveryDecodedToken) {
    for (const char* fault : {"cudnn_flip_at=250", "flip_at=999"}) {
        EXPECT_THAT(StandinNode(1, fault)
                        .worker("nccl train-step forms=decode models=16x16 decode_batch=16 sequence=4")
                        .problems(),
                    ElementsAre(StartsWith("failed gpu0 16x16_decode_b16s4")));
    }
}

TEST(WithoutCudnn, TrainStepMeasuresTheProducts) {
    StandinNode node(2, "memory=16777216");
    node.system.files.write("broken/libcudnn.so.9", "");
    node.environment["LD_LIBRARY_PATH"] =
        node.system.files.path("broken") + ':' + node.environment["LD_LIBRARY_PATH"];
    const Printed printed = node.worker(small_layer);
    EXPECT_THAT(printed.problems(),
                AllOf(SizeIs(6), Each(AllOf(StartsWith("unsupported"), HasSubstr("cuDNN 9 does not load")))));
    EXPECT_THAT(printed.devices_with("256x32_16tok_compute"), ElementsAre("gpu0", "gpu1"));
}

}  // namespace
}  // namespace fleetvet::testing
