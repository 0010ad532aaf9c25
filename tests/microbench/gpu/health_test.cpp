// gpu-health through the real program, over the stand-in for NVML. It needs no CUDA toolkit.

#include <gmock/gmock.h>

#include "agent/health/gpu_health.hpp"
#include "tests/microbench/gpu/standin_node.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

Printed health_of(const StandinNode& node) {
    return node.run("[{name: cpu-latency}]", {"--only", "gpu-health"});
}

/// The health across a load on one GPU, which a command reports to the stand-in.
Printed health_under_load(const StandinNode& node, const std::string& gpu) {
    const std::string script =
        node.system.files.write("load.sh", "printf . >> \"$GPU_STANDIN_STATE/" + gpu + ".load\"\n" +
                                               R"(echo '{"metric":"done","better":"higher","values":[1]}')");
    return node.run("[{name: load, command: [sh, " + script + "]}]");
}

TEST(GpuHealthWatch, TellsTheModesOfEachGpu) {
    const Printed health = health_of(StandinNode(2, "gpu1.ecc=0 gpu1.persistence=0"));
    for (const char* mode : {"ecc", "persistence"}) {
        EXPECT_EQ(health.of("pcie_width", "gpu0").versions.at(mode), "enabled");
        EXPECT_EQ(health.of("pcie_width", "gpu1").versions.at(mode), "disabled");
    }
}

TEST(GpuHealthWatch, ShowsASoundNodeWithItsOldErrorsLeftOut) {
    const Printed health = health_of(StandinNode(8, "ecc_corrected=50000"));
    EXPECT_THAT(health.problems(), IsEmpty());
    health.expect_steps(8, "gpu_count");
    health.expect_steps(16, "pcie_width", "gpu7");
    health.expect_steps(5, "pcie_generation", "gpu7");
    health.expect_steps(18, "nvlinks_up", "gpu7");
    health.expect_steps(3, "remapped_rows_total", "gpu7");
    for (const char* counter :
         {"ecc_corrected", "ecc_uncorrected", "remapped_rows", "remap_pending", "remap_failed",
          "pcie_replays", "nvlink_replays", "nvlink_recoveries", "nvlink_crc_errors", "recovery_pending"}) {
        health.expect_steps(0, counter, "gpu7");
    }
    EXPECT_EQ(health.of("pcie_width", "gpu7").model, "Stand-in GPU");
    EXPECT_THAT(health.of("pcie_width", "gpu7").device_id, StartsWith("GPU-"));
}

TEST(GpuHealthWatch, FailsEachCertainFaultOnItsOwnGpu) {
    const Printed health = health_of(StandinNode(8,
                                                 "gpu1.ecc_uncorrected=2 gpu2.remap_failed=1 "
                                                 "gpu3.remap_pending=1 gpu4.recovery_action=2 gpu0.lost=1"));
    EXPECT_THAT(
        health.problems(),
        ElementsAre(StartsWith("failed gpu0: gpu0 is lost"), StartsWith("failed gpu1 ecc_uncorrected"),
                    StartsWith("failed gpu2 remap_failed"), StartsWith("failed gpu3 remap_pending"),
                    AllOf(StartsWith("failed gpu4 recovery_pending"), HasSubstr("a reboot"))));
    health.expect_steps(7, "gpu_count");
}

TEST(GpuHealthWatch, SeesWhatDcgmSees) {
    const std::vector<std::pair<const char*, const char*>> faults{
        {"gpu1.sram_threshold=1", "sram_threshold_exceeded"},
        {"gpu1.rows_uncorrected=600", "remapped_rows_uncorrectable"},
        {"gpu1.channel_repair=1", "repair_pending"},
        {"gpu1.tpc_repair=1", "repair_pending"},
        {"gpu1.unrepairable=1", "unrepairable_memory"},
        {"gpu1.inforom_corrupt=1", "inforom_corrupt"},
        {"gpu1.power_brake=1", "power_brake"},
        {"gpu1.power_brake_us_per_load=30e6", "power_brake_time"},
        {"gpu1.pcie_generation=1", "pcie_generation"},
        {"gpu1.nvlink_recoveries_per_load=2", "nvlink_recoveries"},
        {"gpu1.nvlink_recoveries_per_load=2 nvlink5=1", "nvlink_recoveries"},
        {"fabric_state=3 gpu1.fabric_state=2", "fabric_fault"},
        {"fabric_state=3 gpu1.fabric_status=999 fabric_version=1", "fabric_fault"},
        {"fabric_state=3 fabric_health=170 gpu1.fabric_health=154", "fabric_fault"},
        {"fabric_state=3 gpu1.fabric_health=1 fabric_version=2", "fabric_fault"},
    };
    for (const auto& [settings, metric] : faults) {
        const Printed health = health_under_load(StandinNode(2, settings), "gpu1");
        EXPECT_EQ(std::ranges::count(health.records, Outcome::failed, &Record::outcome), 1) << settings;
        EXPECT_EQ(health.of(metric, "gpu1").outcome, Outcome::failed) << settings;
        EXPECT_NE(health.of(metric, "gpu1").fault, FaultKind::none) << settings;
    }
}

TEST(GpuHealthWatch, RecordsEachBoardsSerialVbiosAndPowerLimit) {
    const Record board = health_of(StandinNode(2, "gpu1.serial=77 gpu1.vbios=96.01 gpu1.power_limit=450"))
                             .of("power_limit", "gpu1");
    EXPECT_EQ(board.serial, "77");
    EXPECT_EQ(board.versions.at("vbios"), "96.01");
    EXPECT_THAT(board.values, ElementsAre(450));
}

TEST(GpuHealthWatch, MissesTheFabricManagerOnlyWhereItCouldSeeIt) {
    const StandinNode node(2);
    node.system.add_pci("0000:05:00.0", "0x10de", "0x22a3", "0x068000");
    EXPECT_THAT(health_of(node).problems(), IsEmpty()) << "a container sees none of the host's processes";
    node.system.files.write("proc/2/comm", "kthreadd\n");
    EXPECT_THAT(health_of(node).problems(), ElementsAre(StartsWith("failed fabric_manager_down")));
    node.system.files.write("proc/900/comm", "nv-fabricmanage\n");
    EXPECT_THAT(health_of(node).problems(), IsEmpty());
}

TEST(GpuHealthWatch, NeedsAKernelLogOnlyWhereThereAreGpus) {
    for (const int gpus : {0, 2}) {
        const StandinNode node(gpus, gpus == 0 ? "no_driver=1" : "");
        std::filesystem::remove(node.system.root() / "dev/kmsg");
        std::filesystem::remove_all(node.system.root() / "sys/bus");
        EXPECT_EQ(node.run("[{name: cpu-latency}]", {"--only", "gpu-xid"}).problems().size(),
                  gpus == 0 ? 0U : 1U);
    }
}

TEST(GpuHealthWatch, SeesErrorsThatComeOnlyUnderLoad) {
    const StandinNode node(2, "gpu1.ecc_per_load=40000");
    EXPECT_THAT(health_of(node).problems(), IsEmpty());
    EXPECT_THAT(health_under_load(node, "gpu1").problems(),
                ElementsAre(StartsWith("failed gpu1 ecc_corrected: gpu1 had 40000 corrected ECC errors")));
}

TEST(GpuHealthWatch, SeesEccErrorsThoughTheDriverForgetsThemBetweenPrograms) {
    EXPECT_THAT(health_under_load(StandinNode(2, "persistence=0 gpu1.ecc_per_load=40000"), "gpu1").problems(),
                ElementsAre(StartsWith("failed gpu1 ecc_corrected: gpu1 had 40000 corrected ECC errors")));
}

TEST(GpuHealthWatch, AGpuThatNeedsAResetOrPowerHasNotFallenOffTheBus) {
    // NVML's numbers for "reset required", "insufficient power" and "interrupt issue".
    const Printed health =
        health_of(StandinNode(4, "lost=1 gpu1.lost_status=16 gpu2.lost_status=8 gpu3.lost_status=11"));
    std::vector<std::string> faults;
    for (const Record& one : health.records) {
        if (one.outcome == Outcome::failed)
            faults.push_back(
                fmt::format("{} {} {}", one.device, to_string(one.fault), to_string(one.action)));
    }
    EXPECT_THAT(faults, ::testing::UnorderedElementsAre("gpu0 lost reboot", "gpu1 lost reset-gpu",
                                                        "gpu2 power check-power", "gpu3 other reboot"));
}

TEST(GpuHealthWatch, AsksTheBusWhenNvmlGivesNoReasonForALostGpu) {
    const StandinNode node(4, "gpu1.lost=1 gpu2.lost=1 lost_unknown=1");
    node.take_off_bus(2);
    EXPECT_THAT(
        health_of(node).problems(),
        ::testing::UnorderedElementsAre(StartsWith("error gpu1"),
                                        AllOf(StartsWith("failed gpu2"), HasSubstr("off the PCI bus"))));
}

TEST(GpuHealthWatch, CountsLinkErrorsOnOlderAndNewerNvlink) {
    health_under_load(StandinNode(2, "nvlink_errors_per_load=9"), "gpu1")
        .expect_steps(9, "nvlink_crc_errors", "gpu1");
    const Printed newer = health_under_load(StandinNode(2, "nvlink_errors_per_load=9 nvlink5=1"), "gpu1");
    newer.expect_steps(9, "nvlink_crc_errors", "gpu1");
    newer.expect_steps(0, "nvlink_crc_errors", "gpu0");
}

TEST(GpuHealthWatch, DoesNotTakePowerSavingForANarrowLink) {
    const Printed health = health_of(StandinNode(2, "gpu0.idle_state=8 gpu1.pcie_width=8"));
    health.expect_steps(16, "pcie_width", "gpu0");
    health.expect_steps(5, "pcie_generation", "gpu0");
    health.expect_steps(8, "pcie_width", "gpu1");
}

TEST(GpuHealthWatch, DoesNotTakeUnsupportedForZero) {
    const Printed health = health_of(StandinNode(1, "ecc=0 nvlinks=0 capability=75"));
    for (const char* metric : {"ecc_corrected", "nvlinks_up", "nvlink_replays", "remap_failed"}) {
        EXPECT_EQ(health.of(metric, "gpu0").outcome, Outcome::unsupported) << metric;
    }
    EXPECT_THAT(health.problems(), Each(StartsWith("unsupported")));
    health.expect_steps(0, "remap_pending", "gpu0");
}

TEST(GpuHealthWatch, IsAnErrorWhereTheBusHasGpusAndTheDriverIsDead) {
    EXPECT_THAT(
        health_of(StandinNode(8, "no_driver=1")).problems(),
        ElementsAre(AllOf(StartsWith("error: this node has 8 NVIDIA GPUs"), HasSubstr("Driver Not Loaded"))));
}

TEST(GpuHealthWatch, TimesOutWhenTheDriverHangs) {
    const StandinNode node(2, "gpu1.hang_nvml=1");
    const agent::MonitorContext context{.environment = {node.environment.begin(), node.environment.end()}};
    EXPECT_THAT(Printed{read_gpus(context, std::chrono::milliseconds{200})}.problems(),
                ElementsAre(StartsWith("timeout")));
}

TEST(GpuHealthWatch, IsSilentOnAMachineWithNoGpu) {
    const StandinNode node(0, "no_driver=1");
    EXPECT_THAT(health_of(node).records, IsEmpty());
    EXPECT_THAT(
        node.run("[{name: gpu-gemm}, {name: nccl}]").problems(),
        ElementsAre("unsupported: this node has no NVIDIA GPU", StartsWith("unsupported: this node has no")));
}

TEST(GpuHealthWatch, KeepsNamesAndCountInAContainerThatHasSomeOfTheGpus) {
    const Printed health = health_of(StandinNode(4, "gpu0.hidden=1 gpu2.hidden=1"));
    EXPECT_THAT(health.problems(), IsEmpty());
    EXPECT_THAT(health.devices_with("pcie_width"), ElementsAre("gpu1", "gpu3"));
    health.expect_steps(4, "gpu_count");
}

TEST(GpuHealthWatch, MissesAGpuThatTheDriverHasNotStarted) {
    const StandinNode node(4, "gpu1.hidden=1 gpu2.hidden=1");
    std::filesystem::remove(node.system.root() / "sys/bus/pci/devices" / StandinNode::address_of(1) /
                            "driver");
    node.system.files.write("proc/driver/nvidia/gpus/" + StandinNode::address_of(2) + "/information",
                            "Model: \t\t Unknown\nDevice Minor: \t 5\n");
    node.system.files.write("dev/nvidia5", "");
    const Printed health = health_of(node);
    EXPECT_THAT(health.problems(),
                ElementsAre(AllOf(StartsWith("error gpu1"), HasSubstr("no driver")),
                            AllOf(StartsWith("error gpu2"), HasSubstr("has not started it"))));
    health.expect_steps(2, "gpu_count");
}

TEST(GpuHealthWatch, NamesGpusWhereASandboxHidesTheBus) {
    const StandinNode node(3, "gpu1.lost=1");
    std::filesystem::remove_all(node.system.root() / "sys/bus");
    const Printed health = health_of(node);
    EXPECT_THAT(health.devices_with("pcie_width"), ElementsAre("gpu0", "gpu2"));
    EXPECT_THAT(health.problems(), ElementsAre(StartsWith("failed gpu1")));
}

}  // namespace
}  // namespace fleetvet::testing
