// The parts of an AMD node's agent, on a tree that imitates /sys. tests/e2e/fleet/amd_test.cpp has its
// verdicts.

#include <gmock/gmock.h>

#include "agent/health/gpu_health.hpp"
#include "agent/health/hip_commands.hpp"
#include "agent/health/xid.hpp"
#include "agent/inventory/cohort.hpp"
#include "agent/repair/gpu_use.hpp"
#include "core/base/text.hpp"
#include "health/gpu_limits.hpp"
#include "health/readings.hpp"
#include "microbench/amdgpu/sysfs.hpp"
#include "tests/agent/fake_instincts.hpp"
#include "tests/health/troubles.hpp"

namespace fleetvet::agent {
namespace {

using ::testing::ElementsAre;
using testing::FakeInstincts;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::troubles_in;

class AmdNode : public ::testing::Test {
protected:
    [[nodiscard]] MonitorContext context(platform::Variables environment = {}) const {
        return {take_inventory(node.root(), Processors::skip), node.root(), node.root() / "state", "n1",
                std::move(environment)};
    }

    [[nodiscard]] std::vector<Record> reading() const {
        return microbench::amdgpu::read_health(node.root(), false);
    }

    /// The troubles of a run of a minute, in which gpu1's file comes to hold the text.
    [[nodiscard]] std::vector<std::string> after(const std::string& file, const std::string& text) const {
        const std::vector<Record> before = reading();
        gpus.set(1, file, text);
        return troubles_in(health::gpu_health_between(before, reading(), std::chrono::minutes{1}));
    }

    [[nodiscard]] double value(const char* metric) const {
        const std::vector<Record> records = microbench::amdgpu::read_health(node.root(), true);
        const Record* found = health::find_same(records, {.metric = metric, .device = "gpu1"});
        return found == nullptr ? -1 : found->values.at(0);
    }

    testing::FakeNode node;
    FakeInstincts gpus{node};
};

TEST(AmdInventory, OnlyInstinctsAreGpus) {
    const testing::FakeNode node;
    node.add_pci("0000:01:00.0", "0x1002", "0x164e", "0x030000");  // an integrated Radeon
    node.add_pci("0000:02:00.0", "0x1002", "0x1586", "0x038000");  // one that has an Instinct's class
    node.add_pci("0000:03:00.0", "0x1002", "0x515e", "0x030000");  // a BMC's
    node.add_pci("0000:04:00.2", "0x1022", "0x14ca", "0x108000");  // an EPYC's crypto function
    node.add_pci("0000:05:00.0", "0x1022", "0x14ac", "0x130000");  // and a dummy one
    node.add_pci("0000:06:00.0", "0x1da3", "0x1020", "0x120000");  // another maker's accelerator
    node.files.write("sys/module/amdgpu/version", "6.12.12\n");
    Inventory inventory = take_inventory(node.root(), Processors::skip);
    EXPECT_THAT(inventory.gpus, IsEmpty());
    EXPECT_FALSE(inventory.versions.contains("amdgpu-driver"));

    node.add_pci("0000:11:00.0", "0x1002", "0x740f", "0x038000");
    node.add_pci("0002:00:00.0", "0x1002", "0x74b5", "0x120000");  // a virtual function, in its guest
    node.add_pci("0000:11:02.0", "0x1002", "0x7410", "0x038000");  // and one on its host
    std::filesystem::create_symlink("../0000:11:00.0",
                                    node.root() / "sys/bus/pci/devices/0000:11:02.0/physfn");
    inventory = take_inventory(node.root(), Processors::skip);
    EXPECT_EQ(derive_cohort(inventory, node.root() / "none").name,
              "dgxh100_xeon-platinum-8480c_amd-740f_amd-74b5");
    EXPECT_EQ(inventory.gpus.size(), 2U);
}

TEST_F(AmdNode, BesideNvidiaGpusTheyKeepTheCohortsNameAndLeaveADoubt) {
    node.add_gpu("0000:9b:00.0");
    const Inventory inventory = context().inventory;
    EXPECT_EQ(derive_cohort(inventory, node.root() / "none").name, "dgxh100_xeon-platinum-8480c_nvidia-2330");
    EXPECT_THAT(foreign_gpus_record(inventory).value_or(Record{}).detail, HasSubstr("not its 4 of another"));
}

TEST_F(AmdNode, ASoundGpuIsNamedAndItsGaugesHaveOurUnits) {
    const std::vector<Record> records = reading();
    EXPECT_THAT(troubles_in(records), IsEmpty());
    EXPECT_THAT(records.at(0).values, ElementsAre(4));
    const Record* board = health::find_same(records, {.metric = "power_limit", .device = "gpu1"});
    ASSERT_NE(board, nullptr);
    EXPECT_EQ(board->device_id + ' ' + board->serial + ' ' + board->address,
              "GPU-00000000000000a1 692300000001 0000:15:00.0");
    EXPECT_EQ(board->versions.at("vram"), "192 GiB");
    for (const auto& [metric, expected] : std::map<std::string, double>{{"power_limit", 750},
                                                                        {"power", 140},
                                                                        {"temperature", 45},
                                                                        {"sm_clock", 132},
                                                                        {"pcie_generation", 5}})
        EXPECT_EQ(value(metric.c_str()), expected) << metric;
}

TEST_F(AmdNode, AnUncorrectableErrorOfAnyBlockFailsUntilAReboot) {
    EXPECT_THAT(after("ras/sdma_err_count", "ue: 1\nce: 0"),
                ElementsAre("failed gpu1 ecc_uncorrected memory reboot"));
    gpus.set(1, "ras/aca_gfx", "Query currently inaccessible");
    EXPECT_THAT(troubles_in(reading()), ::testing::Contains("failed gpu1 ecc_uncorrected memory reboot"));
}

TEST_F(AmdNode, ALinksErrorsAreNotTheMemorys) {
    EXPECT_THAT(after("ras/aca_xgmi_wafl", "ue: 0\nce: 60\nde: 0"),
                ElementsAre("ok gpu1 xgmi_corrected link run-diagnostics"));
    EXPECT_THAT(after("ras/aca_xgmi_wafl", "ue: 1\nce: 60\nde: 0"),
                ElementsAre("failed gpu1 xgmi_uncorrected link reboot"));
}

TEST_F(AmdNode, CountersAreJudgedByTheirGrowth) {
    gpus.set(1, "ras/aca_umc", "ue: 0\nce: 5000\nde: 2");
    EXPECT_THAT(after("ras/aca_umc", "ue: 0\nce: 5099\nde: 2"), IsEmpty());
    EXPECT_THAT(after("ras/aca_umc", "ue: 0\nce: 5199\nde: 2"),
                ElementsAre("ok gpu1 ecc_corrected memory run-diagnostics"));
    EXPECT_THAT(after("ras/aca_umc", "ue: 0\nce: 5199\nde: 3"),
                ElementsAre("ok gpu1 ecc_deferred memory run-diagnostics"));
    EXPECT_THAT(after("pcie_replay_count", "32"), ElementsAre("ok gpu1 pcie_replays link reseat"));
}

TEST_F(AmdNode, CountsThatCannotBeReadAreNotZero) {
    EXPECT_THAT(after("ras/aca_umc", "Query currently inaccessible"),
                ::testing::Contains("error gpu1 ecc_uncorrected  "));
    std::filesystem::remove_all(node.root() / FakeInstincts::folder(1) / "ras");
    EXPECT_THAT(troubles_in(reading()), ElementsAre("unsupported gpu1 ecc_uncorrected  "));
}

TEST_F(AmdNode, OldBadPagesPassHoweverManyAndNewOrUnreservedOnesWarn) {
    std::string pages;
    for (int page = 0; page < 100; ++page) pages += fmt::format("0x{:08x} : 0x00001000 : R\n", page);
    EXPECT_THAT(after("ras/gpu_vram_bad_pages", pages),
                ElementsAre("ok gpu1 bad_pages memory run-diagnostics"));
    EXPECT_THAT(after("ras/gpu_vram_bad_pages", pages), IsEmpty());
    pages[pages.size() - 2] = 'P';
    EXPECT_THAT(after("ras/gpu_vram_bad_pages", pages),
                ElementsAre("ok gpu1 bad_pages_unreserved memory run-diagnostics"));
    EXPECT_EQ(value("bad_pages_total"), 100);
}

TEST_F(AmdNode, HeatIsHeldAgainstTheGpusOwnLimits) {
    EXPECT_THAT(after("hwmon/hwmon3/temp2_input", "99000"), IsEmpty());
    EXPECT_THAT(after("hwmon/hwmon3/temp2_input", "100000"),
                ElementsAre("ok gpu1 thermal_slowdown thermal check-cooling"));
    EXPECT_THAT(after("hwmon/hwmon3/temp2_input", "110000"),
                ElementsAre("failed gpu1 thermal_slowdown thermal check-cooling"));
    gpus.set(1, "hwmon/hwmon3/temp2_crit", "0");
    EXPECT_THAT(after("hwmon/hwmon3/temp2_emergency", "0"), ::testing::SizeIs(1))
        << "only what was seen before";
    EXPECT_THAT(troubles_in(reading()), IsEmpty());
}

TEST_F(AmdNode, TheLinkAboveItsOwnSwitchCountsUnlessItMayIdleOrIsMadeUp) {
    EXPECT_THAT(after("../current_link_width", "4"), ElementsAre("ok gpu1 pcie_width link reseat"));
    gpus.set(1, "../current_link_width", "16");
    EXPECT_THAT(after("../current_link_speed", "2.5 GT/s PCIe"),
                ElementsAre("failed gpu1 pcie_generation link reseat"));
    gpus.set(1, "pp_dpm_pcie", "0: 2.5GT/s, x16 *");
    EXPECT_EQ(value("pcie_generation"), 5);
    node.files.write("proc/cpuinfo", "flags\t: fpu hypervisor lahf_lm\n");
    EXPECT_EQ(value("pcie_generation"), -1);
}

TEST_F(AmdNode, AGpuThatIsOffTheBusFailsAndOneWithNoDriverIsAnError) {
    gpus.set(1, "config", std::string(64, '\xff'));
    std::filesystem::remove(node.root() / FakeInstincts::folder(2) / "driver");
    EXPECT_THAT(troubles_in(reading()), ElementsAre("failed gpu1  lost reboot", "error gpu2   "));
    EXPECT_THAT(reading().at(0).values, ElementsAre(2));
}

TEST_F(AmdNode, HipsNumbersBecomePlacesOnTheBus) {
    const auto placed = [&](const platform::Variables& environment, const std::string& device) {
        std::vector<Record> records{{.metric = "rate", .device = "hip0", .peer = device}};
        place_hip_devices(records, hip_devices_of(context(environment)), context().inventory.gpus, reading());
        return records.at(0).device + ' ' + records[0].peer + ' ' + records[0].device_id;
    };
    EXPECT_EQ(placed({}, "hip3"), "gpu2 gpu1 GPU-00000000000000a2");
    EXPECT_EQ(placed({}, "hip4"), "hip0 hip4 ");
    EXPECT_EQ(placed({{"ROCR_VISIBLE_DEVICES", "GPU-00000000000000A3,1,3"}, {"HIP_VISIBLE_DEVICES", "2,0"}},
                     "hip1"),
              "gpu1 gpu3 GPU-00000000000000a1");
    std::filesystem::remove(node.root() / "dev/dri/renderD128");
    EXPECT_EQ(placed({}, "hip1"), "gpu0 gpu3 GPU-00000000000000a0");
    EXPECT_THAT(unreserved_gpus(context(), 24), HasSubstr("3 of the node's 4 GPUs"));
}

TEST_F(AmdNode, ARadeonBesideThemIsHiddenFromCommandsAndNeverJudged) {
    node.files.write("sys/class/kfd/kfd/topology/nodes/5/gpu_id", "77");
    node.files.write("sys/class/kfd/kfd/topology/nodes/5/properties",
                     "simd_count 4\nlocation_id 50432\ndomain 0\ndrm_render_minor 140\n");
    node.files.write("dev/dri/renderD140", "");
    MonitorContext own = context();
    std::vector<Record> records{{.metric = "rate", .device = "hip4"}, {.metric = "rate", .device = "hip0"}};
    place_hip_devices(records, hip_devices_of(own), own.inventory.gpus, {});
    EXPECT_THAT(records, ElementsAre(::testing::Field(&Record::device, "gpu2")));
    choose_hip_devices(own);
    EXPECT_EQ(own.environment["ROCR_VISIBLE_DEVICES"] + ' ' + own.environment["FLEETVET_HIP_DEVICES"],
              "0,1,2,3 4");
}

TEST_F(AmdNode, FirmwareThatGivesNoTemperatureIsAnError) {
    gpus.set(1, "hwmon/hwmon3/temp2_input", "");
    EXPECT_THAT(troubles_in(reading()), ElementsAre(::testing::StartsWith("error gpu1")));
}

TEST(AmdPartitions, APartitionIsNeverComparedWithAWholeGpu) {
    const testing::FakeNode node;
    const FakeInstincts gpus(node, 4);
    const MonitorContext context{take_inventory(node.root(), Processors::skip), node.root()};
    std::vector<Record> records{{.metric = "step", .device = "hip13"},
                                {.metric = "p2p", .device = "hip0", .peer = "hip1"},
                                {.metric = "p2p", .device = "hip0", .peer = "hip6"}};
    place_hip_devices(records, hip_devices_of(context), context.inventory.gpus, {});
    ASSERT_EQ(records.size(), 2U);
    EXPECT_EQ(records[0].metric + ' ' + records[0].device, "step_part1of4 gpu1");
    EXPECT_EQ(records[1].metric + ' ' + records[1].peer, "p2p_part0of4_part2of4 gpu0");
}

TEST_F(AmdNode, AProcessWithAQueueUsesItsGpuAndAMonitorDoesNot) {
    const auto in_use = [&] {
        return gpus_in_use(microbench::amdgpu::count_processes(node.root()), true, node.root());
    };
    node.files.write("sys/class/kfd/kfd/proc/7/pasid", "32770");
    EXPECT_EQ(hip_devices_in_use(context()) + in_use(), "");
    gpus.start_process(8, 3);
    EXPECT_EQ(hip_devices_in_use(context()), "process 8 is running on gpu3");
    EXPECT_EQ(hip_devices_in_use(context({{"ROCR_VISIBLE_DEVICES", "0,1"}})), "");
    EXPECT_EQ(in_use(), "a process is running on gpu3");

    std::filesystem::remove_all(node.root() / "sys/class/kfd");
    node.files.write("proc/9/comm", "python\n");
    std::filesystem::create_directory(node.root() / "proc/9/fd");
    std::filesystem::create_symlink("/dev/kfd", node.root() / "proc/9/fd/3");
    EXPECT_EQ(in_use(), "process 9 (python) has /dev/kfd open");
}

TEST_F(AmdNode, AnErrorInTheLogOutlastsTheRingAndARadeonsDoesNotCount) {
    node.add_pci("0000:c5:00.0", "0x1002", "0x164e", "0x030000");
    node.files.write("proc/sys/kernel/random/boot_id", "first");
    node.files.write("dev/kmsg",
                     "3,1,1000000,-;amdgpu 0000:c5:00.0: amdgpu: GPU reset(1) failed\n"
                     "3,2,2000000,-;amdgpu 0000:15:00.0: amdgpu: device lost from bus!\n");
    const MonitorContext own = context();
    EXPECT_THAT(troubles_in(watch_xids(own)()), ElementsAre("failed gpu1 reset_xids lost reboot"));
    node.files.write("dev/kmsg", "6,90,9000000,-;eth0: link up\n");
    EXPECT_THAT(troubles_in(watch_xids(own)()), ElementsAre("failed gpu1 reset_xids lost reboot"));
}

}  // namespace
}  // namespace fleetvet::agent
