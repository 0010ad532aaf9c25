// Xids, profiles, `doctor`'s checks and the device order.

#include <gmock/gmock.h>

#include <fstream>
#include <numeric>
#include <random>

#include "agent/doctor/doctor.hpp"
#include "agent/health/xid.hpp"
#include "agent/inventory/device_order.hpp"
#include "agent/suite/shipped.hpp"
#include "core/base/text.hpp"
#include "health/xid_records.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"
#include "tests/agent/fake_node.hpp"
#include "tests/support/program.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

class XidTest : public ::testing::Test {
protected:
    XidTest() {
        node.add_gpu("0000:0a:00.0");
        node.add_gpu("0000:9b:00.0");
        node.files.write("proc/uptime", "360000.00 1.00\n");
        node.files.write("dev/kmsg", "6,1,0,-;Linux version 6.8\n");
    }

    void log(const std::string& message, int hours_ago = 0) const {
        std::ofstream(node.root() / "dev/kmsg", std::ios::app)
            << "4,2," << (100 - hours_ago) * 3'600'000'000LL << ",-;" << message << '\n';
    }

    /// The counters that are not 0.
    std::vector<std::string> raised(const std::string& under_load = "nothing") {
        const agent::MonitorContext context{.inventory = agent::take_inventory(node.root()),
                                            .root = node.root(),
                                            .state_folder = node.root() / "state",
                                            .node = "n1"};
        const agent::WatchEnd end = watch_xids(context);
        log(under_load);
        records = end();
        std::vector<std::string> lines;
        for (const Record& record : records) {
            if (record.values.at(0) == 0 && record.outcome == Outcome::ok) continue;
            lines.push_back(fmt::format("{} {}={} {}", record.device, record.metric, record.values[0],
                                        to_string(record.outcome)));
        }
        return lines;
    }

    testing::FakeNode node;
    std::vector<Record> records;
};

TEST_F(XidTest, ACleanLogGivesOkRecordsAndAnApplicationsFaultDoesNotCount) {
    log("NVRM: Xid (PCI:0000:9b:00): 31, pid=7, name=python, MMU Fault");
    log("nvidia-nvswitch0: SXid (PCI:0000:9b:00): 79, Non-fatal");
    log("audit: name=\"NVRM: Xid (PCI:0000:9b:00): 79, forged\"");
    EXPECT_THAT(raised(), IsEmpty());
    EXPECT_EQ(records.size(), 5U);
}

TEST_F(XidTest, AnXidUnderLoadFailsItsGpuByAddress) {
    log("NVRM: Xid (PCI:0000:0A:00): 63, Row Remapper");
    log("NVRM: Xid (PCI:0000:0a:00): 999, new");
    EXPECT_THAT(raised("NVRM: Xid (PCI:0000:9b:00): 48, pid=7, DBE"),
                ElementsAre("gpu0 watch_xids=2 ok", "gpu1 reset_xids=1 failed"));
    EXPECT_THAT(records[2].detail, HasSubstr("Xid 48 (double-bit ECC error) at 0000:9b:00"));
}

TEST_F(XidTest, AMendedGpuClears) {
    for (const char* cure :
         {"NVRM: loading NVIDIA UNIX Open Kernel Module", "fleetvet: reset 00000000:9B:00.0",
          "NVRM: Xid (PCI:0000:9b:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 "
          "(None)"}) {
        log("NVRM: Xid (PCI:0000:9b:00): 119, Timeout", 5);
        log("NVRM: Xid (PCI:0000:9b:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset "
            "Required)",
            5);
        log("fleetvet: reset 0000:0a:00");
        EXPECT_THAT(raised(), ElementsAre("gpu1 reset_xids=2 failed"));
        log(cure);
        EXPECT_THAT(raised(), IsEmpty()) << cure;
    }
}

TEST_F(XidTest, AnXidStandsThoughTheRingOverwritesItUntilTheNextBoot) {
    node.files.write("proc/sys/kernel/random/boot_id", "first\n");
    log("NVRM: Xid (PCI:0000:9b:00): 48, pid=7, DBE", 5);
    ASSERT_THAT(raised(), ElementsAre("gpu1 reset_xids=1 failed"));
    EXPECT_THAT(raised(), ElementsAre("gpu1 reset_xids=1 failed"));
    node.files.write("dev/kmsg", "");
    log("eth0: up", 1);
    EXPECT_THAT(raised(), ElementsAre("gpu1 reset_xids=1 failed"));
    EXPECT_THAT(raised(), ElementsAre("gpu1 reset_xids=1 failed"));
    node.files.write("proc/sys/kernel/random/boot_id", "second\n");
    EXPECT_THAT(raised(), IsEmpty());
}

TEST_F(XidTest, AnOldXidExpires) {
    log("NVRM: Xid (PCI:0000:0a:00): 109, CTX SWITCH TIMEOUT", 49);
    log("NVRM: Xid (PCI:0000:9b:00): 109, CTX SWITCH TIMEOUT", 47);
    EXPECT_THAT(raised(), ElementsAre("gpu1 reset_xids=1 failed"));
}

TEST_F(XidTest, AnNvlinkErrorFailsOnlyWhenTheDriverCallsItFatal) {
    log("NVRM: Xid (PCI:0000:0a:00): 145, pid=1, name=a Fatal b, RLW_RXPIPE Nonfatal XC0 i0 Link 01");
    log("NVRM: Xid (PCI:0000:9b:00): 149, NETIR Fatal   XC0 i0 Link 02");
    EXPECT_THAT(raised(), ElementsAre("gpu1 reset_xids=1 failed"));
}

TEST_F(XidTest, AGpuThatLeftTheBusIsNotBlamedOnItsNeighbour) {
    log("NVRM: Xid (PCI:0000:0a:00): 79, GPU has fallen off the bus.");
    node.remove_gpu("0000:0a:00.0");
    EXPECT_THAT(raised(), ElementsAre(" lost_gpus=1 failed"));
}

TEST_F(XidTest, AnUnreadableLogIsNotACleanOne) {
    std::filesystem::remove(node.root() / "dev/kmsg");
    const agent::MonitorContext context{.inventory = agent::take_inventory(node.root()), .root = node.root()};
    const Record unread = watch_xids(context)().at(0);
    EXPECT_EQ(unread.outcome, Outcome::unsupported);
    EXPECT_TRUE(unread.required);
}

TEST(XidSamples, MatchWhatTheirSourcesSay) {
    const auto folder = testing::public_data("tool-outputs/xid");
    if (!folder) GTEST_SKIP() << "the public samples are absent";
    const auto counts = [&](const char* name) {
        std::map<int, int> by_code;
        const health::XidLog log = health::read_xid_log(platform::read_file(*folder + '/' + name));
        for (const health::Xid& xid : log.standing) ++by_code[xid.code];
        return by_code;
    };
    EXPECT_THAT(counts("dmesg_xid119.log"), ElementsAre(Pair(119, 5)));
    EXPECT_THAT(counts("nvlink5_lines.log"), ElementsAre(Pair(145, 7), Pair(149, 7)));
    EXPECT_THAT(counts("fabricmanager.log"), IsEmpty());
}

agent::Inventory with_gpus(std::size_t count) {
    return {.gpus = std::vector<platform::PciGpu>(count), .rdma_devices = {"mlx5_0"}};
}

std::vector<std::string> findings(const std::vector<agent::Check>& checks, agent::Check::Status status) {
    std::vector<std::string> texts;
    for (const agent::Check& check : checks) {
        if (check.status == status) texts.push_back(check.finding);
    }
    return texts;
}

TEST(Profile, AddsOnlyWhatThePlatformLeftUnset) {
    for (const std::string& name : agent::shipped_names("profile"))
        EXPECT_FALSE(agent::load_profile(name).description.empty());
    const agent::Profile profile = agent::load_profile("pai-ppu");
    const platform::Variables platform{
        {"NCCL_DEBUG", ""}, {"NCCL_SOCKET_IFNAME", "bond0"}, {"AWS_SECRET_ACCESS_KEY", "s"}};
    EXPECT_THAT(profile_additions(profile, platform, {}),
                ElementsAre(Pair("CUDA_VISIBLE_DEVICES", "4,5,7,6,2,3,1,0,13,12,14,15,11,10,8,9"),
                            Pair("NCCL_IB_DISABLE", "1"), Pair("NCCL_IB_HCA", "")));
    const Versions recorded = recorded_settings(profile, platform, {});
    EXPECT_EQ(recorded.at("env:NCCL_SOCKET_IFNAME"), "bond0");
    EXPECT_EQ(recorded.at("profile"), "pai-ppu");
    EXPECT_EQ(recorded.size(), 6U);
}

TEST(Profile, NeverOverridesTheSchedulersDevicesOrHidesAGpu) {
    const agent::Profile profile = agent::load_profile("pai-ppu");
    EXPECT_FALSE(
        profile_additions(profile, {{"CUDA_VISIBLE_DEVICES", "3"}}, {}).contains("CUDA_VISIBLE_DEVICES"));
    EXPECT_FALSE(profile_additions(profile, {}, with_gpus(8)).contains("CUDA_VISIBLE_DEVICES"));
    EXPECT_THAT(findings(examine_settings(profile, {}, with_gpus(8)), agent::Check::Status::warning),
                ElementsAre(HasSubstr("not used")));
}

TEST(Profile, NcclsOwnFileCountsAsThePlatforms) {
    const testing::Scratch root;
    root.write("etc/nccl.conf", "# site\nNCCL_TEST_ONLY==mlx5_0\n");
    EXPECT_EQ(agent::platform_settings(root.folder()).at("NCCL_TEST_ONLY"), "=mlx5_0");
}

TEST(Profile, AMistakeIsNamedWithItsLine) {
    const testing::Scratch scratch;
    for (const auto& [text, message] : {std::pair{"enviroment: {}", "did you mean 'environment'"},
                                        {"environment: {A=B: 1}", "variable's name"},
                                        {"device_orders: {2: [0, 0]}", "each of 0 to 1 once"},
                                        {"device_orders: {3: '0,1'}", "must divide"},
                                        {"tensor_parallel: 4", "no order for it"}}) {
        const std::string path = scratch.write("p.yaml", text);
        EXPECT_THAT(testing::error_of([&] { (void)agent::load_profile(path); }),
                    AllOf(HasSubstr("p.yaml:1:"), HasSubstr(message)));
    }
}

TEST(Doctor, ExplainsAHarmfulSettingUnlessTheProfileAsksForIt) {
    const platform::Variables platform{{"NCCL_IB_DISABLE", "1"}, {"NCCL_P2P_DISABLE", "0"}};
    const auto warnings = [](const agent::Profile& profile, const platform::Variables& set,
                             const agent::Inventory& inventory) {
        return findings(examine_settings(profile, set, inventory), agent::Check::Status::warning);
    };
    EXPECT_THAT(warnings({}, platform, with_gpus(16)), ElementsAre(HasSubstr("NCCL_IB_DISABLE=1 leaves")));
    EXPECT_THAT(warnings({}, platform, {}), IsEmpty());
    EXPECT_THAT(warnings(agent::load_profile("pai-ppu"), platform, with_gpus(16)), IsEmpty());
    EXPECT_THAT(warnings(agent::load_profile("pai-ppu"), {{"NCCL_IB_DISABLE", "0"}}, {}),
                ElementsAre(HasSubstr("the profile has '1'")));
    EXPECT_THAT(warnings({}, {{"CUDA_VISIBLE_DEVICES", "0,1"}}, with_gpus(8)),
                ElementsAre(HasSubstr("6 of 8 GPUs unmeasured")));
}

TEST(Doctor, GpusWithNoDriverAreAProblem) {
    const testing::FakeNode node;
    node.add_gpu("0000:0a:00.0");
    const std::vector<agent::Check> checks = agent::examine_node({.root = node.root(),
                                                                  .state_folder = node.files.path("state"),
                                                                  .lock_files = {node.files.path("lock")}});
    EXPECT_THAT(findings(checks, agent::Check::Status::problem), Contains(HasSubstr("no driver is loaded")));
    EXPECT_THAT(findings(checks, agent::Check::Status::warning), Contains(HasSubstr("Xids are not seen")));
}

agent::LinkMatrix matrix_of(std::size_t size, const std::function<double(std::size_t, std::size_t)>& link) {
    agent::LinkMatrix links{.devices = agent::DeviceOrder(size),
                            .bandwidth = {size, std::vector<double>(size)}};
    std::iota(links.devices.begin(), links.devices.end(), 0);
    for (std::size_t a = 0; a < size; ++a) {
        for (std::size_t b = 0; b < a; ++b) links.bandwidth[a][b] = links.bandwidth[b][a] = link(a, b);
    }
    return links;
}

/// Each ring's weakest link, worst first.
std::vector<double> weakest_links(const agent::LinkMatrix& links, const agent::DeviceOrder& order,
                                  std::size_t degree) {
    std::vector<double> weakest(order.size() / degree, 1e9);
    for (std::size_t i = 0; i < order.size(); ++i) {
        const std::size_t next = i / degree * degree + (i + 1) % degree;
        weakest[i / degree] = std::min(weakest[i / degree], links.bandwidth[order[i]][order[next]]);
    }
    std::ranges::sort(weakest);
    return weakest;
}

TEST(DeviceOrder, EqualsBruteForce) {
    std::mt19937 random(1);
    for (const auto& [size, degree] : {std::pair<std::size_t, std::size_t>{2, 2},
                                       {4, 2},
                                       {5, 5},
                                       {6, 2},
                                       {6, 3},
                                       {6, 6},
                                       {8, 2},
                                       {8, 4}}) {
        for (unsigned round = 0; round < (size < 8 ? 20U : 2U); ++round) {
            const agent::LinkMatrix links = matrix_of(
                size, [&](std::size_t, std::size_t) { return random() % (round % 2 == 0 ? 400 : 4); });
            std::vector<double> best;
            agent::DeviceOrder order = links.devices;
            do {
                best = std::max(best, weakest_links(links, order, degree));
            } while (std::ranges::next_permutation(order).found);
            const agent::DeviceOrder found = best_order(links, degree);
            ASSERT_TRUE(std::ranges::is_permutation(found, links.devices));
            EXPECT_EQ(weakest_links(links, found, degree), best) << size << " devices, degree " << degree;
        }
    }
}

TEST(DeviceOrder, FindsAPlantedOrderAmongSixteenAndKeepsTheNaturalOneAmongEquals) {
    const agent::DeviceOrder planted{4, 5, 7, 6, 2, 3, 1, 0, 13, 12, 14, 15, 11, 10, 8, 9};
    for (const std::size_t degree : {2U, 4U, 8U, 16U}) {
        agent::LinkMatrix links = matrix_of(16, [](std::size_t, std::size_t) { return 25; });
        EXPECT_EQ(best_order(links, degree), links.devices);
        for (std::size_t i = 0; i < 16; ++i) {
            const std::size_t next = planted[i / degree * degree + (i + 1) % degree];
            links.bandwidth[planted[i]][next] = links.bandwidth[next][planted[i]] = 100;
        }
        for (const agent::Ring& ring : rings_of(links, best_order(links, degree), degree))
            EXPECT_EQ(ring.weakest, 100);
    }
}

TEST(DeviceOrder, TheMatrixIsTheLatestRunsSlowerDirectionAtTheLargestSize) {
    const auto link = [](int hour, const char* size, int from, int to, double value) {
        return Record{.time = Time{std::chrono::hours{hour}},
                      .benchmark = "gpu-copy",
                      .metric = fmt::format("p2p_ce_{}", size),
                      .device = fmt::format("gpu{}", from),
                      .values = {value},
                      .peer = fmt::format("gpu{}", to)};
    };
    std::vector records{link(2, "1GiB", 2, 5, 300), link(2, "1GiB", 5, 2, 200), link(2, "4KiB", 2, 5, 1),
                        link(1, "1GiB", 2, 5, 9),   link(2, "1GiB", 2, 7, 300), link(2, "1GiB", 7, 2, 300)};
    records.back().outcome = Outcome::failed;
    const agent::LinkMatrix links = agent::link_matrix(records);
    EXPECT_THAT(links.devices, ElementsAre(2, 5, 7));
    EXPECT_THAT(links.bandwidth[0], ElementsAre(0, 200, 0));
    EXPECT_THAT(testing::error_of([&] { (void)best_order(links, 2); }), HasSubstr("does not divide"));
    EXPECT_THAT(testing::error_of([&] {
                    (void)rings_of(links, {2, 2, 5}, 3);
                }),
                HasSubstr("each measured GPU once"));
}

}  // namespace
}  // namespace fleetvet
