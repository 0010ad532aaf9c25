// The unchanged fleetvet-gpu over the stand-ins. Expected figures follow from the rates in
// tests/gpu_standin/node.cpp.

#include <gmock/gmock.h>

#include <algorithm>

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
using ::testing::UnorderedElementsAre;

constexpr const char* small_gemm = "gpu gpu-gemm precisions=bf16 shapes=32 busy_wait=0s";
constexpr const char* small_metric = "bf16_32x32x32";

TEST(GpuGemm, ReportsEachPrecisionAtTheRateOfTheDevice) {
    // The rate is high enough that a step is a batch, and k is deep enough that the whole inputs are sparse.
    const Printed printed = StandinNode(2, "gemm=4e8 gpu1.gemm_speed=0.5 memory=8388608")
                                .worker(
                                    "gpu gpu-gemm precisions=fp64,fp32,tf32,fp16,bf16,fp8,int8,fp8-fast "
                                    "shapes=48x16x528 warm_up=0s min_steps=3 max_steps=3");
    EXPECT_THAT(printed.problems(), IsEmpty());
    for (const auto& [precision, speed] : std::map<std::string, double>{{"fp64", 0.125},
                                                                        {"fp32", 0.25},
                                                                        {"tf32", 0.5},
                                                                        {"fp16", 1},
                                                                        {"bf16", 1},
                                                                        {"fp8", 2},
                                                                        {"fp8-fast", 2.5},
                                                                        {"int8", 2}}) {
        printed.expect_steps(4e8 * speed / 1e12, precision + "_48x16x528", "gpu0");
        printed.expect_steps(2e8 * speed / 1e12, precision + "_48x16x528", "gpu1");
    }
    const Record& record = printed.of("int8_48x16x528", "gpu0");
    EXPECT_EQ(record.unit, "TOP/s");
    EXPECT_THAT(record.values, SizeIs(3));
    EXPECT_EQ(record.model, "Stand-in GPU");
    EXPECT_TRUE(record.versions.contains("cuda") && record.versions.contains("cublaslt"));
}

TEST(GpuGemm, NamesThePrecisionsThatTheDeviceLacksAndSizesItselfFromItsMemory) {
    EXPECT_THAT(
        StandinNode(1, "capability=80").worker("gpu gpu-gemm").problems(),
        ElementsAre("unsupported gpu0 fp8_64x64x64: fp8 needs compute capability 8.9, and this GPU has 8.0",
                    StartsWith("unsupported gpu0 fp8-fast_"), StartsWith("unsupported gpu0 mxfp8_"),
                    StartsWith("unsupported gpu0 nvfp4_")));
    EXPECT_THAT(StandinNode(1, "capability=75 memory=85e9").worker("gpu gpu-gemm precisions=bf16").problems(),
                ElementsAre(StartsWith("unsupported gpu0 bf16_8192x8192x8192")));
}

TEST(GpuGemm, CatchesOneFlippedLowBitInAnyProductOfABatch) {
    for (const char* product : {"6", "7", "8"}) {
        const Printed printed = StandinNode(2, std::string("gemm=2e7 gpu1.flip_at=") + product)
                                    .worker("gpu gpu-gemm precisions=bf16,fp16 shapes=32");
        EXPECT_THAT(printed.problems(),
                    ElementsAre(AllOf(StartsWith("failed gpu1 bf16_32x32x32"), HasSubstr("different bits"))));
        EXPECT_THAT(printed.devices_with("fp16_32x32x32"), ElementsAre("gpu0", "gpu1"));
    }
}

TEST(GpuGemm, CatchesAnErrorThatIsTheSameEveryTime) {
    EXPECT_THAT(StandinNode(1, "wrong_products=1")
                    .worker("gpu gpu-gemm shapes=32 precisions=fp64,fp32,tf32,fp16,bf16,fp8,int8")
                    .problems(),
                AllOf(SizeIs(7), Each(AllOf(StartsWith("failed"), HasSubstr("on whole inputs, column 0")))));
    EXPECT_THAT(StandinNode(1, "wrong_products=2")
                    .worker("gpu gpu-gemm shapes=32 precisions=fp64,bf16,fp8")
                    .problems(),
                AllOf(SizeIs(3), Each(AllOf(StartsWith("failed"), HasSubstr("on random inputs, column 0")))));
}

TEST(GpuGemm, ScalesBlocksAcrossSeveralTilesAndWithinPartOfOne) {
    const Printed printed =
        StandinNode(1, "capability=100 gemm=4e8 memory=8388608")
            .worker("gpu gpu-gemm precisions=mxfp8,nvfp4 shapes=144x272x288,16x16x32 warm_up=0s max_steps=2");
    if (const auto problems = printed.problems();
        !problems.empty() && problems[0].ends_with("CUDA 12.8 or later"))
        GTEST_SKIP() << problems[0];
    EXPECT_THAT(printed.problems(), IsEmpty());
    printed.expect_steps(8e-4, "mxfp8_144x272x288", "gpu0");
    printed.expect_steps(16e-4, "nvfp4_144x272x288", "gpu0");
}

TEST(GpuGemm, SaysWhatABlockFormatLacks) {
    EXPECT_THAT(StandinNode(1, "capability=100 cublaslt_version=120604")
                    .worker("gpu gpu-gemm precisions=nvfp4")
                    .problems(),
                ElementsAre("unsupported gpu0 nvfp4_64x64x64: nvfp4 needs cuBLASLt 12.8 or later"));
    EXPECT_THAT(StandinNode(1, "capability=100 cublaslt_version=120800")
                    .worker("gpu gpu-gemm precisions=mxfp8 shapes=48")
                    .problems(),
                ElementsAre("unsupported gpu0 mxfp8_48x48x48: mxfp8 needs a K that is a multiple of 32"));
}

TEST(GpuGemm, AllowsForFastAccumulationAtTheFullDepthAndBeyond) {
    EXPECT_THAT(
        StandinNode(1, "memory=33554432")
            .worker("gpu gpu-gemm precisions=fp8-fast shapes=32x32x8192,16x16x32768 warm_up=0s max_steps=1")
            .problems(),
        IsEmpty());
}

TEST(GpuGemm, BlamesTheGpuForANewFormatOnlyOnceItsResultsHaveBeenRight) {
    const std::string command = "gpu gpu-gemm precisions=fp8-fast shapes=32";
    EXPECT_THAT(StandinNode(1, "wrong_products=1").worker(command).problems(),
                ElementsAre(AllOf(StartsWith("error gpu0 fp8-fast"), HasSubstr("if other GPUs pass"))));
    EXPECT_THAT(StandinNode(1, "flip_at=5").worker(command).problems(),
                ElementsAre(StartsWith("failed gpu0 fp8-fast")));
}

TEST(GpuGemm, RefusesBadParametersAsItsOwnError) {
    const StandinNode node(1);
    EXPECT_THAT(node.worker("gpu gpu-gemm shapes=100").problems(),
                ElementsAre(AllOf(StartsWith("error"), HasSubstr("multiple of 16"))));
    EXPECT_THAT(node.worker("gpu gpu-gemm precisions=fp17").problems(),
                ElementsAre(HasSubstr("not a precision")));
    EXPECT_THAT(node.worker("gpu gpu-gemm shapes=4096").problems(),
                ElementsAre(AllOf(StartsWith("error gpu0"), HasSubstr("smaller size"))));
}

TEST(GpuMemory, CountsReadsAndWritesAndTestsMostOfTheMemory) {
    const Printed printed = StandinNode(2, "hbm=5e7").worker("gpu gpu-memory");
    for (const char* metric : {"copy_128KiB", "scale_128KiB", "add_128KiB", "triad_128KiB"}) {
        printed.expect_steps(0.05, metric, "gpu1");
    }
    printed.expect_steps(0, "pattern_errors", "gpu1");
    EXPECT_GT(printed.of("pattern_tested", "gpu1").values.at(0), 0.85 / 1024);
}

TEST(GpuMemory, FindsAStuckBit) {
    EXPECT_THAT(StandinNode(2, "gpu1.stuck_bit=1").worker("gpu gpu-memory").problems(),
                ElementsAre(AllOf(StartsWith("failed gpu1 pattern_errors"), HasSubstr("bits 0x20000"))));
}

TEST(GpuMemory, OnlyMovingInversionsFindACellThatAnotherDisturbs) {
    const StandinNode node(2, "gpu1.coupled_bit=1");
    const std::string command = "gpu gpu-memory max_steps=2 pattern_share=0.2 pattern_passes=1";
    EXPECT_THAT(node.worker(command).problems(), IsEmpty());
    EXPECT_THAT(node.worker(command + " tests=inversions").problems(),
                ElementsAre(AllOf(StartsWith("failed gpu1 pattern_errors"), HasSubstr("moving inversions"))));
}

TEST(GpuMemory, FindsACellThatLeaksOnlyByWaitingForIt) {
    const std::string command =
        "gpu gpu-memory max_steps=2 pattern_share=0.2 tests=retention retention=300ms";
    EXPECT_THAT(
        StandinNode(2, "gpu0.leaky_bit=3600 gpu1.leaky_bit=0.3").worker(command).problems(),
        ElementsAre(AllOf(StartsWith("failed gpu1 pattern_errors"), HasSubstr("after lying for 300 ms"))));
    EXPECT_THAT(StandinNode(1).worker("gpu gpu-memory retention=1h").problems(),
                ElementsAre(HasSubstr("at most")));
}

TEST(GpuWorker, CatchesOneWrongLaunchOfACopyWhereverItFalls) {
    // Each runs once untimed, twice alone, and then in batches of four or more.
    for (const std::string command :
         {"gpu-memory size=1KiB pattern_share=0.01", "gpu-copy size=1KiB links=host methods=ce",
          "gpu-copy size=1KiB links=peer methods=sm"}) {
        for (int launch = 1; launch <= 9; ++launch) {
            EXPECT_THAT(StandinNode(2, fmt::format("gpu1.corrupt_copy_at={}", launch))
                            .worker("gpu " + command + " warm_up=0s min_steps=3 max_steps=3")
                            .problems(),
                        ElementsAre(AllOf(StartsWith("failed gpu1"), HasSubstr("1 wrong word"))))
                << command << ", launch " << launch;
        }
    }
}

TEST(GpuCopy, MeasuresEachRouteByEngineAndByKernel) {
    const Printed printed =
        StandinNode(4, "gpu2.pcie_width=8 gpu0.weak_peer=3 idle_state=8").worker("gpu gpu-copy size=4KiB");
    EXPECT_THAT(printed.problems(), IsEmpty());
    for (const auto& [suffix, share] : {std::pair{"_ce_4KiB", 1.0}, {"_sm_4KiB", 0.9}}) {
        const std::string by = suffix;
        printed.expect_steps(0.001 * share, "h2d" + by, "gpu0");
        printed.expect_steps(0.0008 * share, "d2h" + by, "gpu0");
        printed.expect_steps(2 * 0.0008 * share, "bidir" + by, "gpu0");  // the slower direction ends it
        printed.expect_steps(0.0005 * share, "h2d" + by, "gpu2");
        printed.expect_steps(0.004 * share, "p2p" + by, "gpu2", "gpu1");
        printed.expect_steps(0.002 * share, "p2p" + by, "gpu3", "gpu0");
        EXPECT_THAT(printed.devices_with("p2p" + by), SizeIs(4 * 3));
    }
    printed.expect_steps(8, "pcie_width", "gpu2");
    printed.expect_steps(5, "pcie_generation", "gpu2");
}

TEST(GpuCopy, MeasuresPeersOverPcieAndSaysWhereThereIsNoPeerAccess) {
    const char* command = "gpu gpu-copy links=peer methods=ce size=4KiB";
    EXPECT_THAT(StandinNode(3, "nvlinks=0").worker(command).devices_with("p2p_ce_4KiB"), SizeIs(6));
    EXPECT_THAT(StandinNode(2, "peer_access=0").worker(command).problems(),
                ElementsAre(StartsWith("unsupported gpu0 gpu1"), StartsWith("unsupported gpu1 gpu0")));
}

TEST(GpuCopy, CatchesCorruptionOnEveryRoute) {
    EXPECT_THAT(StandinNode(2, "gpu1.corrupt_copies=1").worker("gpu gpu-copy size=4KiB").problems(),
                AllOf(SizeIs(2 * 4), Each(AllOf(StartsWith("failed gpu1"), HasSubstr("1 wrong word")))));
}

TEST(GpuLaunch, KeepsTheGapsBetweenLaunchesOutOfTheEventTime) {
    const Printed printed = StandinNode(2, "launch=3e-6").worker("gpu gpu-launch max_steps=5 max_time=1min");
    printed.expect_steps(3, "event_latency", "gpu1");
    EXPECT_THAT(printed.of("wall_latency", "gpu1").values, AllOf(SizeIs(5), Each(::testing::Gt(0))));
}

TEST(GpuLaunch, StillRunsWhereEveryLaunchWaitsForItsKernel) {
    // With a gate for each of these steps, it would outlast the test's own deadline.
    const Printed printed =
        StandinNode(1, "synchronous=1").worker("gpu gpu-launch min_steps=3000 max_steps=3000 max_time=1h");
    printed.expect_steps(1002, "event_latency", "gpu0");
}

TEST(GpuLaunch, TakesAStepAgainWhenTheHostWasLateWithIt) {
    const char* command = "gpu gpu-launch min_steps=10 max_steps=10 max_time=1min";
    StandinNode(1, "late_gates=2").worker(command).expect_steps(2, "event_latency", "gpu0");
    // A longer spell costs a few steps their gate, and no more than a few.
    const Printed printed = StandinNode(1, "late_gates=3").worker(command);
    EXPECT_NEAR(printed.of("event_latency", "gpu0").values.back(), 2, 1e-4);
}

TEST(GpuBurn, KeepsItsFullLengthAndShowsSagWithItsCause) {
    const Printed printed =
        StandinNode(2, "gpu1.sag_after=3").worker("gpu gpu-burn shape=32 duration=6s steps=60");
    printed.expect_steps(5e-6, "bf16_32x32x32_6s", "gpu0");
    printed.expect_steps(0, "slowdown_thermal", "gpu0");
    printed.expect_steps(60, "power_capped", "gpu0");
    printed.expect_steps(99, "power", "gpu0");
    const std::vector<double>& rates = printed.of("bf16_32x32x32_6s", "gpu1").values;
    ASSERT_THAT(rates, SizeIs(60));
    EXPECT_NEAR(rates[27], 5e-6, 1e-10);
    EXPECT_NEAR(rates[32], 3.5e-6, 1e-10);
    EXPECT_EQ(printed.of("sm_clock", "gpu1").values.back(), 700);
    const auto slow_steps = std::ranges::count_if(rates, [](double rate) { return rate < 4.999e-6; });
    EXPECT_NEAR(printed.of("slowdown_thermal", "gpu1").values.at(0), static_cast<double>(slow_steps), 1);
    printed.expect_steps(0, "slowdown_other", "gpu1");
}

TEST(GpuWorker, NamesGpusByTheBusWhateverCudaIsShown) {
    StandinNode node(4, "gpu3.gemm_speed=0.5");
    const std::string uuid = node.worker("nvml gpu-health").of("pcie_width", "gpu3").device_id;
    node.environment["CUDA_VISIBLE_DEVICES"] = "2,0";  // the stand-in's own order is the reverse
    const Printed printed = node.worker(small_gemm);
    EXPECT_THAT(printed.devices_with(small_metric), ElementsAre("gpu1", "gpu3"));
    printed.expect_steps(2.5e-6, small_metric, "gpu3");
    EXPECT_EQ(printed.of(small_metric, "gpu3").device_id, uuid);
}

TEST(GpuWorker, MeasuresTheOthersWhateverBefallsOneGpu) {
    const Printed printed =
        StandinNode(8,
                    "gpu0.lost=1 gpu1.busy=1 gpu2.mig=1 gpu3.lost_at=9 gpu4.ecc_error_at=9 "
                    "gpu5.intruder_at=9")
            .worker(small_gemm);
    EXPECT_THAT(printed.problems(),
                UnorderedElementsAre(StartsWith("failed gpu0: gpu0 is lost"), StartsWith("busy gpu1:"),
                                     AllOf(StartsWith("unsupported gpu2:"), HasSubstr("MIG")),
                                     StartsWith("failed gpu3: gpu3 was lost under load"),
                                     AllOf(StartsWith("failed gpu4"), HasSubstr("ECCUncorrectable")),
                                     StartsWith("busy gpu5 bf16")));
    EXPECT_THAT(printed.devices_with(small_metric), ElementsAre("gpu6", "gpu7"));
}

TEST(GpuWorker, CallsAMigInstanceUnsupportedHoweverItIsOffered) {
    StandinNode node(2, "gpu0.hidden=1 gpu1.mig=1");
    EXPECT_THAT(node.worker(small_gemm).problems(),
                ElementsAre(StartsWith("unsupported gpu1: gpu1 is in MIG mode")));
    node.environment["CUDA_VISIBLE_DEVICES"] = "0";
    EXPECT_THAT(node.worker(small_gemm).problems(),
                ElementsAre(StartsWith("unsupported gpu1: gpu1 is in MIG mode")));
}

TEST(GpuWorker, LeavesAHungGpuBehind) {
    const Printed printed =
        StandinNode(3, "gpu0.hang_at=9").worker(std::string(small_gemm) + " stall_timeout=3s");
    EXPECT_THAT(printed.problems(), ElementsAre(StartsWith("timeout gpu0 bf16_32x32x32")));
    EXPECT_THAT(printed.devices_with(small_metric), ElementsAre("gpu1", "gpu2"));
}

TEST(GpuWorker, GivesUpOnADriverThatHangsAtTheStart) {
    EXPECT_THAT(StandinNode(2, "gpu1.hang_nvml=1")
                    .worker(std::string(small_gemm) + " stall_timeout=100ms")
                    .problems(),
                ElementsAre("timeout: the NVIDIA driver did not answer within 100 ms"));
}

TEST(GpuWorker, SeesAnUnlistedUserByItsMemory) {
    EXPECT_THAT(StandinNode(1, "memory=85e9 memory_taken=40e9").worker(small_gemm).problems(),
                ElementsAre(AllOf(StartsWith("busy gpu0"), HasSubstr("37 GiB"))));
}

TEST(GpuWorker, DoesNotTakeTheHostsPagesForAnotherUser) {
    const Printed printed = StandinNode(1, "memory=85e9 memory_taken=40e9 coherent=1").worker(small_gemm);
    EXPECT_THAT(printed.devices_with(small_metric), ElementsAre("gpu0"));
}

TEST(GpuWorker, TakesAnMpsServerForAUserOnlyWhenItHasAClient) {
    const Printed printed = StandinNode(2, "gpu0.mps=1 gpu1.mps=2").worker(small_gemm);
    EXPECT_THAT(printed.problems(), ElementsAre(StartsWith("busy gpu1")));
    EXPECT_THAT(printed.devices_with(small_metric), ElementsAre("gpu0"));
}

TEST(GpuWorker, NamesTheKindOfEachFault) {
    const Printed printed =
        StandinNode(4, "gpu0.crash_at=9 gpu1.flip_at=9 gpu2.ecc_error_at=9 gpu3.lost_at=9")
            .worker(small_gemm);
    std::map<std::string, std::string> faults;
    for (const Record& record : printed.records)
        faults[record.device] = fmt::format("{} {}", to_string(record.outcome), to_string(record.fault));
    EXPECT_EQ(faults, (std::map<std::string, std::string>{{"gpu0", "error crash"},
                                                          {"gpu1", "failed corruption"},
                                                          {"gpu2", "failed memory"},
                                                          {"gpu3", "failed lost"}}));
    const Record unready = StandinNode(2, "system_not_ready=1").worker(small_gemm).records.at(0);
    EXPECT_EQ(unready.outcome, Outcome::failed);
    EXPECT_EQ(unready.action, Action::restart_fabric);
}

TEST(GpuWorker, SeesAProcessThatArrivesWhileAGpuAwaitsItsTurn) {
    EXPECT_THAT(StandinNode(2, "gpu1.intruder_after=0").worker("gpu gpu-launch max_steps=5").problems(),
                ElementsAre(StartsWith("busy gpu1")));
}

TEST(GpuWorker, BlamesAGpuThatLeavesTheBusUnderLoadThoughNvmlDoesNotSaySo) {
    const StandinNode node(2, "gpu1.lost_at=9 lost_unknown=1");
    EXPECT_THAT(node.worker(small_gemm).problems(), ElementsAre(StartsWith("error gpu1")));
    const StandinNode off_bus(2, "gpu1.lost_at=9 lost_unknown=1");
    off_bus.take_off_bus(1);
    EXPECT_THAT(off_bus.worker(small_gemm).problems(),
                ElementsAre(StartsWith("failed gpu1: gpu1 was lost under load")));
}

TEST(GpuWorker, TellsNoGpuFromADeadDriver) {
    EXPECT_THAT(
        StandinNode(0, "no_driver=1").worker(small_gemm).problems(),
        ElementsAre(AllOf(StartsWith("unsupported: no NVIDIA GPU"), HasSubstr("InsufficientDriver"))));
    EXPECT_THAT(StandinNode(8, "no_driver=1").worker(small_gemm).problems(),
                ElementsAre(StartsWith("error: this node has 8 NVIDIA GPUs")));
}

}  // namespace
}  // namespace fleetvet::testing
