// gpu-pulse and gpu-stress over the stand-ins, whose rates are in tests/gpu_standin/node.cpp.

#include <gmock/gmock.h>

#include <future>

#include "microbench/gpu/load/common_start.hpp"
#include "tests/microbench/gpu/standin_node.hpp"

namespace fleetvet::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Le;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

constexpr const char* short_pulse = "gpu gpu-pulse shape=16 duration=1s periods=250ms,50ms busy_wait=0s";
constexpr const char* short_stress = "gpu gpu-stress shape=16 size=1KiB duration=1s steps=4 busy_wait=0s";

TEST(CommonStart, GivesAllOneTimeAfterTheLastHasArrived) {
    microbench::CommonStart start(2);
    std::promise<void> waits;
    std::once_flag once;
    auto first = std::async(std::launch::async, [&] {
        return start.arrive(1ms, [&] { std::call_once(once, [&] { waits.set_value(); }); });
    });
    waits.get_future().wait();
    const auto before = microbench::LoadClock::now();
    const auto second = start.arrive(1ms, [] {});
    EXPECT_GE(second, before);
    EXPECT_EQ(first.get(), second);
}

TEST(GpuPulse, RestsBetweenPulsesAndReportsTheRateWhileLoaded) {
    const auto before = std::chrono::steady_clock::now();
    const Printed printed = StandinNode(2, "gpu1.gemm_speed=0.5 gpu1.power_brake=1").worker(short_pulse);
    // The last pulse begins 750 ms after the first, and lasts for 125 ms.
    EXPECT_GE(std::chrono::steady_clock::now() - before, 875ms);
    EXPECT_THAT(printed.problems(), IsEmpty());
    printed.expect_steps(5e-6, "bf16_16x16x16_50ms", "gpu0");
    printed.expect_steps(2.5e-6, "bf16_16x16x16_250ms", "gpu1");
    EXPECT_THAT(printed.of("bf16_16x16x16_50ms", "gpu0").values, SizeIs(Le(10)));
    EXPECT_THAT(printed.of("lag", "gpu0").values, Each(Ge(0))) << "a pulse began before its time";
    printed.expect_steps(0, "slowdown_power", "gpu0");
    EXPECT_GT(printed.of("slowdown_power", "gpu1").values.at(0), 0);
}

TEST(GpuPulse, GoesOnWithoutAGpuThatFailsBeforeOrDuringThePulses) {
    const Printed printed = StandinNode(3, "gpu0.lost_at=1 gpu1.flip_at=6").worker(short_pulse);
    EXPECT_THAT(printed.problems(),
                UnorderedElementsAre(StartsWith("failed gpu0: gpu0 was lost"),
                                     AllOf(StartsWith("failed gpu1"), HasSubstr("different bits"))));
    EXPECT_THAT(printed.devices_with("bf16_16x16x16_250ms"), ElementsAre("gpu2"));
}

TEST(GpuPulse, RefusesWhatItCannotBoundOrDo) {
    const StandinNode node(1);
    EXPECT_THAT(node.worker("gpu gpu-pulse duration=1h").problems(),
                ElementsAre(HasSubstr("duration must be")));
    EXPECT_THAT(node.worker("gpu gpu-pulse periods=1ms").problems(), ElementsAre(HasSubstr("10 ms or more")));
    EXPECT_THAT(node.worker("gpu gpu-pulse periods=1m").problems(), ElementsAre(HasSubstr("two pulses")));
}

TEST(GpuStress, MeasuresEveryLinkOfEveryGpu) {
    const Printed printed = StandinNode(3, "gpu2.pcie_width=8 gpu0.weak_peer=1").worker(short_stress);
    EXPECT_THAT(printed.problems(), IsEmpty());
    printed.expect_steps(5e-6, "bf16_16x16x16_1s", "gpu1");
    printed.expect_steps(0.01, "memory_sm_1KiB_1s", "gpu1");
    printed.expect_steps(2 * 0.0008, "bidir_ce_1KiB_1s", "gpu0");  // the slower direction ends it
    printed.expect_steps(0.0008, "bidir_ce_1KiB_1s", "gpu2");
    printed.expect_steps(0.002, "p2p_ce_1KiB_1s", "gpu0", "gpu1");
    printed.expect_steps(0.004, "p2p_ce_1KiB_1s", "gpu2", "gpu0");
    EXPECT_THAT(printed.of("sm_clock", "gpu0").values, SizeIs(AllOf(Ge(1), Le(4))));
}

TEST(GpuStress, LoadsTheLinkOfAPairBothWays) {
    const Printed printed = StandinNode(2).worker(short_stress);
    printed.expect_steps(0.004, "p2p_ce_1KiB_1s", "gpu0", "gpu1");
    printed.expect_steps(0.004, "p2p_ce_1KiB_1s", "gpu1", "gpu0");
}

TEST(GpuStress, LeavesOutPeersThatHaveOnlyPcie) {
    const Printed printed = StandinNode(2, "nvlinks=0").worker(short_stress);
    EXPECT_THAT(printed.problems(), IsEmpty());
    EXPECT_THAT(printed.devices_with("p2p_ce_1KiB_1s"), IsEmpty());
    EXPECT_THAT(printed.devices_with("bidir_ce_1KiB_1s"), SizeIs(2));
}

TEST(GpuStress, TellsACrashOnceThoughEachOfItsLoadsMeetsIt) {
    const Printed printed = StandinNode(2, "nvlinks=0 gpu0.crash_at=9").worker(short_stress);
    EXPECT_THAT(printed.problems(),
                ElementsAre(AllOf(StartsWith("error gpu0"), HasSubstr("IllegalAddress"))));
    EXPECT_THAT(printed.devices_with("bidir_ce_1KiB_1s"), Contains("gpu1"));
}

TEST(GpuStress, CatchesACopyThatWentWrongOnce) {
    EXPECT_THAT(StandinNode(1, "corrupt_copy_at=9").worker(short_stress).problems(),
                ElementsAre(AllOf(StartsWith("failed gpu0"), HasSubstr("1 wrong word"))));
}

}  // namespace
}  // namespace fleetvet::testing
