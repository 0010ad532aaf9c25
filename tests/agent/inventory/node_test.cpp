// The inventory, the cohort and the lock.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <thread>

#include "agent/inventory/cohort.hpp"
#include "agent/inventory/cpu_limit.hpp"
#include "agent/inventory/inventory.hpp"
#include "platform/file_lock.hpp"
#include "tests/agent/fake_node.hpp"

namespace fleetvet {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

TEST(Inventory, ReadsProcessorsMemoryAndVersions) {
    const testing::FakeNode node;
    node.files.write("sys/module/nvidia/version", "550.54.15\n");
    node.files.write("sys/class/infiniband/mlx5_0/node_type", "1: CA\n");
    const agent::Inventory inventory = agent::take_inventory(node.root());
    EXPECT_EQ(inventory.machine, "DGXH100");
    EXPECT_EQ(inventory.cores, 4U);
    EXPECT_EQ(inventory.numa_nodes, 2U);
    EXPECT_EQ(inventory.memory_bytes, 2ULL << 30);
    EXPECT_THAT(inventory.rdma_devices, ElementsAre("mlx5_0"));
    EXPECT_EQ(inventory.versions.at("kernel"), "6.8.0-test");
    EXPECT_EQ(inventory.versions.at("nvidia-driver"), "550.54.15");
    EXPECT_FALSE(inventory.versions.contains("bios"));
}

TEST(Inventory, ListsOnlyNvidiaGpusInBusOrder) {
    const testing::FakeNode node;
    for (const char* address : {"10000:01:00.0", "0000:9b:00.0", "2000:00:00.0", "0000:0a:00.0"})
        node.add_gpu(address);
    node.add_pci("0000:05:00.0", "0x10de", "0x22a3", "0x068000");  // an NVSwitch
    node.add_pci("0000:03:00.0", "0x1a03", "0x2000", "0x030000");  // the BMC's display
    const auto at = [](const char* address) { return Field(&platform::PciGpu::address, address); };
    EXPECT_THAT(agent::take_inventory(node.root()).gpus,
                ElementsAre(at("0000:0a:00.0"), at("0000:9b:00.0"), at("2000:00:00.0"), at("10000:01:00.0")));
}

TEST(CpuLimit, IsReadBackFromTheCohortsNameAndReplacesAnEarlierOne) {
    EXPECT_EQ(agent::with_cpu_limit("epyc", 48), "epyc_limit-48cpus");
    EXPECT_EQ(agent::with_cpu_limit("epyc_limit-48cpus", 4), "epyc_limit-4cpus");
    EXPECT_EQ(agent::cpu_limit_for("epyc_limit-48cpus"), 48U);
    for (const char* name :
         {"", "epyc", "epyc_48cpus", "epyc_limit-cpus", "epyc_limit-0cpus", "a_limit-4cpus_b"})
        EXPECT_EQ(agent::cpu_limit_for(name), std::nullopt) << name;
}

class CohortTest : public ::testing::Test {
protected:
    agent::Cohort run(const std::string& name = "n1") {
        const agent::Inventory inventory = agent::take_inventory(node.root());
        const fs::path file = agent::cohort_file(state.folder(), name);
        remember_cohort(inventory, file);
        return derive_cohort(inventory, file);
    }

    testing::FakeNode node;
    testing::Scratch state;
};

TEST_F(CohortTest, NamesModelsAndNoCounts) {
    node.add_gpu("0000:0a:00.0");
    node.add_gpu("0000:9b:00.0");
    EXPECT_EQ(run().name, "dgxh100_xeon-platinum-8480c_nvidia-2330");
    node.files.write("proc/cpuinfo", "model name : AMD EPYC 7763 64-Core Processor\n");
    EXPECT_EQ(run().name, "dgxh100_epyc-7763_nvidia-2330");
}

TEST_F(CohortTest, TellsApartProcessorsThatHaveNoNameOrAGenericOne) {
    node.files.write("proc/cpuinfo", "cpu family : 25\nmodel : 17\nmodel name : AMD EPYC\n");
    EXPECT_EQ(run().name, "dgxh100_epyc-25-17");
    node.files.write("proc/cpuinfo", "CPU implementer : 0x41\nCPU part : 0xd4f\n");
    EXPECT_EQ(run().name, "dgxh100_arm-0x41-0xd4f");
}

TEST_F(CohortTest, SticksToItsOwnNodeWhenEveryGpuVanishes) {
    node.add_gpu("0000:0a:00.0");
    const std::string before = run().name;
    node.remove_gpu("0000:0a:00.0");
    EXPECT_EQ(run().name, before);
    EXPECT_THAT(run().vanished_gpus, ElementsAre("nvidia-2330"));
    EXPECT_EQ(run("../n1").name, "dgxh100_xeon-platinum-8480c");
}

TEST_F(CohortTest, FollowsAnUpgrade) {
    node.add_gpu("0000:0a:00.0", "0x20b2");
    run();
    node.add_gpu("0000:0a:00.0", "0x2330");
    EXPECT_EQ(run().name, "dgxh100_xeon-platinum-8480c_nvidia-2330");
}

TEST(FileLock, ExcludesOthersUntilItGoes) {
    const testing::Scratch scratch;
    const std::vector<fs::path> files{scratch.path("lock")};
    auto first = platform::FileLock::take(files, 0s);
    ASSERT_TRUE(first);
    EXPECT_FALSE(platform::FileLock::take(files, 60ms));
    const std::jthread leaver([&] {
        std::this_thread::sleep_for(100ms);
        first.reset();
    });
    EXPECT_TRUE(platform::FileLock::take(files, 5min));
}

TEST(FileLock, IsSharedThroughWhicheverFileBothUsersCanOpen) {
    const testing::Scratch scratch;
    const mode_t earlier = ::umask(077);
    const auto root = platform::FileLock::take({scratch.path("run.lock"), scratch.path("tmp.lock")}, 0s);
    ::umask(earlier);
    EXPECT_FALSE(platform::FileLock::take({scratch.path("closed/run.lock"), scratch.path("tmp.lock")}, 0s));
    EXPECT_NE(fs::status(scratch.path("tmp.lock")).permissions() & fs::perms::others_read, fs::perms::none);
}

TEST(FileLock, RefusesALinkOrAFifoInItsPlace) {
    const testing::Scratch scratch;
    fs::create_symlink(scratch.path("victim"), scratch.path("link"));
    ASSERT_EQ(::mkfifo(scratch.path("fifo").c_str(), 0600), 0);
    EXPECT_THAT(testing::error_of([&] { (void)platform::FileLock::take({scratch.path("link")}, 0s); }),
                HasSubstr("symbolic link"));
    EXPECT_THAT(testing::error_of([&] { (void)platform::FileLock::take({scratch.path("fifo")}, 0s); }),
                HasSubstr("not a regular file"));
    EXPECT_FALSE(fs::exists(scratch.path("victim")));
}

}  // namespace
}  // namespace fleetvet
