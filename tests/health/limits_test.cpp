#include <gmock/gmock.h>

#include "core/results/part_fault.hpp"
#include "health/gpu_limits.hpp"
#include "health/gpu_status.hpp"
#include "tests/health/troubles.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

using namespace std::chrono_literals;

/// How a GPU on 16 lanes of this generation stands after its counter has grown so.
std::string after_growth(const char* metric, double growth, Duration elapsed, double generation = 5) {
    const auto reading = [&](double total) {
        const char* unit = std::string_view(metric).ends_with("_time") ? "s" : "count";
        return std::vector<Record>{{.metric = metric, .device = "gpu0", .unit = unit, .values = {total}},
                                   {.metric = "pcie_width", .device = "gpu0", .values = {16}},
                                   {.metric = "pcie_generation", .device = "gpu0", .values = {generation}}};
    };
    const Record record =
        gpu_health_between(reading(5000), reading(5000 + growth), elapsed,
                           health::load_gpu_limits(source_folder() / "data/gpu-limits.yaml"))[0];
    return record.outcome == Outcome::failed ? "fails" : record.fault != FaultKind::none ? "warns" : "passes";
}

TEST(GpuLimits, AFewErrorsPassHoweverShortOrLongTheRun) {
    for (const char* metric : {"pcie_replays", "nvlink_crc_errors", "ecc_corrected"}) {
        for (const Duration elapsed : {Duration(0s), Duration(2s), Duration(1h)})
            EXPECT_EQ(after_growth(metric, 21, elapsed), "passes") << metric;
    }
}

// DCGM allows 31 a minute on generation 5, and 16 on generation 4.
TEST(GpuLimits, PcieReplaysAreARateThatDependsOnTheLink) {
    EXPECT_EQ(after_growth("pcie_replays", 31, 1min), "passes");
    EXPECT_EQ(after_growth("pcie_replays", 32, 1min), "warns");
    EXPECT_EQ(after_growth("pcie_replays", 17, 1min, 4), "warns");
    EXPECT_EQ(after_growth("pcie_replays", 310, 10min), "passes");
    EXPECT_EQ(after_growth("pcie_replays", 1e6, 10min), "warns");
}

TEST(GpuLimits, CrcErrorsFailFromAHundredASecondAndARecoveryAlways) {
    EXPECT_EQ(after_growth("nvlink_crc_errors", 5999, 1min), "warns");
    EXPECT_EQ(after_growth("nvlink_crc_errors", 6000, 1min), "fails");
    EXPECT_EQ(after_growth("nvlink_recoveries", 1, 10h), "fails");
}

TEST(GpuLimits, SlowdownsCountByTheirShareOfTheRun) {
    EXPECT_EQ(after_growth("sw_thermal_slowdown_time", 7.3, 1min), "passes");
    EXPECT_EQ(after_growth("sw_thermal_slowdown_time", 300, 10min), "warns");
    EXPECT_EQ(after_growth("power_brake_time", 2, 10min), "warns");
    EXPECT_EQ(after_growth("power_brake_time", 300, 10min), "fails");
    EXPECT_EQ(after_growth("power_cap_time", 600, 10min), "passes");
}

TEST(GpuLimits, AFabricThatFinishedStartingDuringTheRunIsNoFault) {
    const Record starting{
        .metric = "fabric_fault", .device = "gpu0", .outcome = Outcome::failed, .fault = FaultKind::setup};
    const Record started{.metric = "fabric_fault", .device = "gpu0", .values = {0}};
    EXPECT_THAT(health::gpu_health_between({starting}, {started}, 1min, {}), ::testing::ElementsAre(started));
}

TEST(GpuStatus, OnlyARemapThatHasFailedMarksMemory) {
    const auto mark_of = [](const health::DriverValue& remap_failed, bool has_kind = true) {
        const std::vector<Record> records = health::gpu_status_records({.remap_failed = remap_failed});
        Record record = *std::ranges::find(records, "remap_failed", &Record::metric);
        if (!has_kind) record.fault = FaultKind::none;
        const Snapshot snapshot = to_snapshots({record}).at(0);
        return part_fault_in(snapshot.series(0), snapshot.remark(0));
    };
    EXPECT_EQ(mark_of({Outcome::ok, 1}), FaultKind::memory);
    EXPECT_EQ(mark_of({Outcome::ok, 1}, false), FaultKind::memory) << "as older versions stored it";
    EXPECT_EQ(mark_of({Outcome::failed}), FaultKind::lost);
    EXPECT_EQ(mark_of({Outcome::failed, 0, "", FaultKind::lost, Action::reset_gpu}), FaultKind::none);
    EXPECT_EQ(mark_of({Outcome::failed, 0, "", FaultKind::power, Action::check_power}), FaultKind::none);
}

}  // namespace
}  // namespace fleetvet::testing
