// Our graphs before cuDNN, which plans for a GPU that it is only told about. The same tests run on the real
// library and on the stand-in, so that the two take and refuse the same.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "microbench/cudnn/model_graphs.hpp"
#include "microbench/gpu/runtime/fault.hpp"

#if CUDNN_VERSION >= 91100  // the first release that plans without a device

namespace fleetvet::microbench::cudnn {
namespace {

struct DescribedGpu {
    int version;
    int multiprocessors;
    int shared_bytes;
};

constexpr DescribedGpu t4{750, 40, 65536};
constexpr DescribedGpu a100{800, 108, 166912};
constexpr DescribedGpu h100{900, 132, 232448};
constexpr DescribedGpu b200{1000, 148, 232448};

Target target_of(const DescribedGpu& gpu) {
    const std::string json = fmt::format(
        R"({{"deviceVer": {}, "multiProcessorCount": {}, "maxSharedMemoryPerBlockOptin": {}, "deviceName": "GPU",
        "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "reservedSharedMemoryPerBlock": 1024, "regsPerBlock": 65536,
        "maxRegistersPerSM": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
        "totalGlobalMem": 85000000000, "l2CacheSize": 41943040, "smClockRateKHz": 1500000, "memClockRateKHz": 2000000,
        "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535], "supportCoopLaunch": 1,
        "memoryBusWidth": 5120, "smCountOrigin": 0,
        "oversizedSharedMemoryPerBlock": 0, "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0, "driverVer": {}}})",
        gpu.version, gpu.multiprocessors, gpu.shared_bytes, CUDART_VERSION);
    Descriptor device(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    device.set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, std::vector(json.begin(), json.end())).finalize();
    return [device](Descriptor& descriptor) {
        if (descriptor.type() == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
            descriptor.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, device);
        if (descriptor.type() == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
            descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, device);
    };
}

/// "ok", or the outcome's name.
std::string outcome_of(const std::function<void()>& calls) {
    try {
        calls();
        return "ok";
    } catch (const GpuFault& fault) {
        // cuDNN has chosen an engine and compiled its kernel, which the driver's stub cannot load.
        if (std::string_view(fault.what()).find("cudaErrorStubLibrary") != std::string::npos) return "ok";
        return std::string(to_string(fault.outcome()));
    }
}

std::string planned(const Graph& graph, const DescribedGpu& gpu,
                    Determinism determinism = Determinism::optional) {
    return outcome_of([&] { const Plan plan(graph, target_of(gpu), determinism); });
}

class Cudnn : public ::testing::Test {
protected:
    /// The engines that compile their kernels want a driver's library, though they call it only afterwards.
    void SetUp() override {
        if (::dlopen(DRIVER_STUB, RTLD_NOW) == nullptr) GTEST_SKIP() << ::dlerror();
    }

    static Tensor tensor(std::int64_t id, const Sizes& sizes) {
        return Graph::stored(id, CUDNN_DATA_BFLOAT16, Layout::packed(sizes));
    }
};

TEST_F(Cudnn, HasEnginesForTheAttentionOfTrainingAndOfDecoding) {
    EXPECT_EQ(planned(attention_graph({4, 32, 2048, 2048, 128, true}, AttentionPass::forward), h100), "ok");
    EXPECT_EQ(planned(attention_graph({4, 32, 2048, 2048, 128, true}, AttentionPass::backward), h100), "ok");
    EXPECT_EQ(planned(attention_graph({16, 16, 512, 512, 64, false}, AttentionPass::backward), a100), "ok");
    EXPECT_EQ(planned(attention_graph({32, 32, 1, 2048, 128, false}, AttentionPass::inference), b200), "ok");
}

TEST_F(Cudnn, HasADeterministicEngineForEachPassOfAConvolution) {
    for (const auto pass :
         {ConvolutionPass::forward, ConvolutionPass::input_gradient, ConvolutionPass::weight_gradient}) {
        for (const DescribedGpu& gpu : {t4, a100, h100, b200}) {
            const Element element = gpu.version < 800 ? Element::f16 : Element::bf16;
            EXPECT_EQ(planned(convolution_graph({256, 28, 256, 256, 3, 2}, pass, element), gpu,
                              Determinism::required),
                      "ok")
                << gpu.version;
        }
    }
}

TEST_F(Cudnn, NamesTheEngineWithItsKnobsAndTheSameEachTime) {
    const auto engine = [] {
        return Plan(convolution_graph({256, 56, 64, 64, 3, 1}, ConvolutionPass::forward, Element::bf16),
                    target_of(a100), Determinism::required)
            .engine();
    };
    EXPECT_THAT(engine(), ::testing::MatchesRegex("engine=[0-9]+( [0-9]+:-?[0-9]+)+"));
    EXPECT_EQ(engine(), engine());
}

TEST_F(Cudnn, HasNoEngineForAttentionOnAnOldGpuOrWithAnOddHead) {
    EXPECT_EQ(planned(attention_graph({4, 4, 128, 128, 64}, AttentionPass::forward), t4), "unsupported");
    EXPECT_EQ(planned(attention_graph({4, 4, 128, 128, 60}, AttentionPass::forward), h100), "unsupported");
}

TEST_F(Cudnn, RefusesADescriptorThatIsMisused) {
    const auto product = [] { return Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR); };
    const auto sound = [&] { return product().set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT); };
    const auto operation = [] { return Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR); };
    EXPECT_EQ(outcome_of([&] { operation().set(CUDNN_ATTR_OPERATION_MATMUL_DESC, sound().finalize()); }),
              "ok");
    EXPECT_NE(
        outcome_of([&] { operation().set(CUDNN_ATTR_OPERATION_MATMUL_DESC, sound().finalize()).finalize(); }),
        "ok");
    EXPECT_NE(outcome_of([&] { product().set(CUDNN_ATTR_MATMUL_COMP_TYPE, std::int64_t{0}); }), "ok");
    EXPECT_NE(outcome_of([&] { product().set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_DATA_FLOAT); }), "ok");
    EXPECT_NE(outcome_of([&] { sound().finalize().set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT); }),
              "ok");
}

TEST_F(Cudnn, RefusesSizesThatDoNotFitTogether) {
    const auto multiply = [](std::int64_t depth) {
        return outcome_of([&] {
            Graph().matmul(tensor(1, {1, 1, 16, 32}), tensor(2, {1, 1, depth, 8}), tensor(3, {1, 1, 16, 8}));
        });
    };
    EXPECT_EQ(multiply(32), "ok");
    EXPECT_EQ(multiply(16), "error");
}

}  // namespace
}  // namespace fleetvet::microbench::cudnn

#endif
