// Port health and advice, on trees that imitate InfiniBand's sysfs.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <pwd.h>
#include <unistd.h>

#include "agent/doctor/doctor.hpp"
#include "agent/health/port_wait.hpp"
#include "agent/health/rdma_health.hpp"
#include "core/base/error.hpp"
#include "platform/devices/nccl_settings.hpp"
#include "platform/devices/rdma_ports.hpp"
#include "tests/microbench/gpu/standin_node.hpp"
#include "tests/microbench/network/fake_cards.hpp"

namespace fleetvet::testing {
namespace {

using namespace ::testing;

class Ports : public Test {
protected:
    Ports() {
        node.add_card("mlx5_0", "pci0000:15/0000:18:00.0");
        node.add_card("mlx5_1", "pci0000:37/0000:40:00.0");
    }

    [[nodiscard]] std::vector<std::string> names(const platform::Variables& environment = {}) const {
        std::vector<std::string> found;
        for (const platform::RdmaPort& port :
             platform::find_rdma_ports(node.root(), platform::rdma_port_choice(environment)))
            found.push_back(port.name);
        return found;
    }

    [[nodiscard]] Printed watch(const std::function<void()>& load = [] {}) const {
        const agent::MonitorContext context{.inventory = {.rdma_devices = {"mlx5_0"}}, .root = node.root()};
        const agent::WatchEnd end = watch_rdma_health(context);
        load();
        return {end()};
    }

    FakeCards node;
};

TEST_F(Ports, OurChoiceComesBeforeNcclsWhichTakesPrefixes) {
    node.add_card("mlx5_10", "pci0000:48/0000:4f:00.0");
    node.add_port("mlx5_0", 2);
    EXPECT_THAT(names(), ElementsAre("mlx5_0", "mlx5_0:2", "mlx5_1", "mlx5_10"));
    EXPECT_THAT(names({{"NCCL_IB_HCA", ""}}), SizeIs(4));
    EXPECT_THAT(names({{"NCCL_IB_HCA", "mlx5_1"}}), ElementsAre("mlx5_1", "mlx5_10"));
    EXPECT_THAT(names({{"NCCL_IB_HCA", "=mlx5_1,mlx5_0:2"}}), ElementsAre("mlx5_0:2", "mlx5_1"));
    EXPECT_THAT(names({{"NCCL_IB_HCA", "^=mlx5_1,mlx5_0"}}), ElementsAre("mlx5_10"));
    EXPECT_THAT(names({{"NCCL_IB_HCA", "mlx5:2"}}), ElementsAre("mlx5_0:2"));
    EXPECT_THAT(names({{"NCCL_IB_HCA", "mlx5_1"}, {"FLEETVET_RDMA_PORTS", "^mlx5_1*, mlx5_0:1"}}),
                ElementsAre("mlx5_0:2"));
}

TEST_F(Ports, TheAdviceLeavesOutOneMoreAndTheCountIsOfAll) {
    node.add_card("mlx5_2", "pci0000:48/0000:4f:00.0");
    node.add_port("mlx5_1", 2);
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    node.files.write("etc/nccl.conf", "NCCL_IB_HCA==mlx5_0,mlx5_1\n");
    const Printed health = watch();
    health.expect_steps(4, "port_count");
    EXPECT_THAT(health.devices_with("left_out"), ElementsAre("mlx5_2"));
    const std::string advice = health.problems().at(0);
    EXPECT_THAT(names({{"FLEETVET_RDMA_PORTS", advice.substr(advice.rfind('=') + 1)}}),
                ElementsAre("mlx5_0", "mlx5_1:2"));
}

TEST_F(Ports, NcclsListIsReadAsNcclReadsItMistakesIncluded) {
    node.add_port("mlx5_0", 2);
    for (const auto& [list, chosen] :
         {std::pair("mlx5_0:1:0:1,mlx5_1::3", "mlx5_0 mlx5_1"),  // rails and planes
          {"mlx5_0:02", "mlx5_0:2"},
          {"mlx5_0:", "mlx5_0 mlx5_0:2"},
          {",,mlx5_1,:2", "mlx5_1"},
          {"^mlx5_0:2", "mlx5_0 mlx5_1"},
          {"=", "mlx5_0 mlx5_0:2 mlx5_1"},
          {"=mlx5", ""},
          {"^", ""},
          {"=^mlx5_0", ""},
          {"^mlx5_0,^mlx5_1", "mlx5_1"},
          {"mlx5_1, mlx5_0", "mlx5_1"},
          {"mlx5_*", ""},
          {"\"mlx5\"", ""}})
        EXPECT_EQ(fmt::format("{}", fmt::join(names({{"NCCL_IB_HCA", list}}), " ")), chosen) << list;
}

TEST_F(Ports, TheEnvironmentComesBeforeTheUsersFileAndThatBeforeTheSystems) {
    const auto chosen = [&](const platform::Variables& environment) {
        return names(platform::with_nccl_files(environment, node.root()));
    };
    node.add_card("mlx5_2", "pci0000:48/0000:4f:00.0");
    node.files.write("etc/nccl.conf",
                     " NCCL_IB_HCA=a\n#NCCL_IB_HCA=b\nNCCL_IB_HCA =c\nNCCL_IB_HCA==mlx5_0\nNCCL_IB_HCA=d\n");
    EXPECT_THAT(chosen({}), ElementsAre("mlx5_0"));
    EXPECT_THAT(watch().devices_with("link_up"), ElementsAre("mlx5_0"));
    const std::filesystem::path home = ::getpwuid(::getuid())->pw_dir;
    node.files.write((home.relative_path() / ".nccl.conf").string(), "NCCL_IB_HCA=mlx5_1");
    EXPECT_THAT(chosen({{"HOME", "/elsewhere"}, {"NCCL_CONF_FILE", ""}}), ElementsAre("mlx5_1"));
    EXPECT_THAT(chosen({{"NCCL_CONF_FILE", node.files.write("own", "NCCL_IB_HCA=mlx5_2\n")}}),
                ElementsAre("mlx5_2"));
    EXPECT_THAT(chosen({{"NCCL_CONF_FILE", node.files.path("absent")}}), ElementsAre("mlx5_0"));
    EXPECT_THAT(chosen({{"NCCL_IB_HCA", ""}}), SizeIs(3));
}

TEST(NcclNumber, IsInCsNotationAndNegativeForNcclsOwnChoice) {
    const auto number = [](const char* text) { return platform::nccl_number({{"N", text}}, "N", 255); };
    EXPECT_THAT((std::vector{number("106"), number("0x6a"), number("0152"), number("106 # RoCE")}),
                Each(106));
    EXPECT_THAT((std::vector{number(""), number("-1")}), Each(std::nullopt));
    EXPECT_THROW((void)number("256"), Error);
    EXPECT_THROW((void)number("\"3\""), Error);
}

TEST_F(Ports, AWaitIsForThoseInUseEvenIfTheirDriverHasYetToLoad) {
    node.set("mlx5_0", "ports/1/state", "2: INIT");
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    const auto awaited = [&](const agent::ExpectedPorts& expected) {
        std::string told;
        await_ports(node.root(), {}, expected, std::chrono::milliseconds{100},
                    [&](std::string_view text) { told = text; });
        return told;
    };
    EXPECT_THAT(awaited({}), HasSubstr("for mlx5_0, mlx5_1 to"));
    EXPECT_THAT(awaited({.names = std::set<std::string>{"mlx5_0", "mlx5_7"}}),
                HasSubstr("for mlx5_0, mlx5_7 to"));
    EXPECT_THAT(awaited({.count = 1}), HasSubstr("for 1 more RDMA port to"));
    node.set("mlx5_0", "ports/1/state", "4: ACTIVE");
    EXPECT_EQ(awaited({.count = 1}), "");
    EXPECT_EQ(awaited({.names = std::set<std::string>{"mlx5_0"}}), "");
}

TEST_F(Ports, EveryRunWaitsWithinFiveMinutesOfABoot) {
    for (const auto& [uptime, seconds] :
         {std::pair("20.00 9.5", 120), {"270.00 9.5", 30}, {"9000.25 9.5", 0}}) {
        node.files.write("proc/uptime", uptime);
        EXPECT_EQ(agent::wait_after_boot(node.root()), std::chrono::seconds{seconds});
    }
}

TEST_F(Ports, OneThatHasALinkAndWaitsForTheSubnetManagerHasNotFailed) {
    node.set("mlx5_0", "ports/1/state", "2: INIT");
    node.set("mlx5_1", "ports/1/state", "3: ARMED");
    EXPECT_THAT(
        watch().problems(),
        UnorderedElementsAre(StartsWith("timeout mlx5_0 link_up: mlx5_0 has a link, but no subnet manager"),
                             StartsWith("timeout mlx5_1 link_up")));
}

TEST_F(Ports, EveryFunctionOfACardThatManagesNvswitchesIsLeftOut) {
    node.add_card("mlx5_2", "pci0000:a0/0000:a3:00.0");
    node.add_card("mlx5_3", "pci0000:a0/0000:a3:00.1");
    node.set("mlx5_2", "device/vpd", std::string("\x82\0VA", 4) + "MLX:MN=MLNX:SMDL=SW_MNG");
    EXPECT_THAT(names(), ElementsAre("mlx5_0", "mlx5_1"));
}

TEST_F(Ports, TheLinkAndTheSlotAreReadWithTheirRatesAndWidths) {
    node.set("mlx5_1", "ports/1/rate", "2.5 Gb/sec (1X SDR)");
    node.set("mlx5_1", "device/current_link_width", "8");
    const Printed health = watch();
    EXPECT_THAT(health.problems(), IsEmpty());
    health.expect_steps(2, "port_count");
    health.expect_steps(50, "link_rate", "mlx5_0");
    health.expect_steps(4, "link_width", "mlx5_0");
    health.expect_steps(32, "pcie_speed", "mlx5_0");
    health.expect_steps(2.5 / 8, "link_rate", "mlx5_1");
    health.expect_steps(1, "link_width", "mlx5_1");
    health.expect_steps(8, "pcie_width", "mlx5_1");
    EXPECT_EQ(health.of("link_up", "mlx5_1").device_id, "a088:c203:00aa:0001");
}

TEST_F(Ports, OnlyGrowthDuringTheLoadCounts) {
    const Printed health = watch([&] {
        node.set("mlx5_1", "ports/1/counters/symbol_error", "103");
        node.set("mlx5_1", "ports/1/counters/port_rcv_errors", "10");
        node.set("mlx5_1", "device/aer_dev_correctable", "BadTLP 7\nTOTAL_ERR_COR 7");
        node.set("mlx5_0", "ports/1/hw_counters/packet_seq_err", "43");
    });
    health.expect_steps(0, "link_errors", "mlx5_0");
    health.expect_steps(107, "link_errors", "mlx5_1");
    health.expect_steps(5, "pcie_errors", "mlx5_1");
    health.expect_steps(40, "retries", "mlx5_0");
    EXPECT_EQ(health.of("retries", "mlx5_0").better, Better::unknown) << "a partner's fault would be judged";
}

TEST_F(Ports, ALinkFailsIfItIsDownBeforeDuringOrAfter) {
    node.add_card("mlx5_2", "pci0000:48/0000:4f:00.0");
    node.set("mlx5_0", "ports/1/state", "1: DOWN");
    const Printed health = watch([&] {
        node.set("mlx5_0", "ports/1/state", "4: ACTIVE");
        node.set("mlx5_1", "ports/1/counters/link_downed", "5");
        node.set("mlx5_2", "ports/1/state", "1: DOWN");
        node.set("mlx5_2", "ports/1/phys_state", "2: Polling");
    });
    EXPECT_THAT(
        health.problems(),
        UnorderedElementsAre(StartsWith("failed mlx5_0 link_up: mlx5_0 is down"),
                             StartsWith("failed mlx5_1 link_downs: mlx5_1 lost its link 2 times"),
                             StartsWith("failed mlx5_2 link_up: mlx5_2 is down (physically polling)")));
}

TEST_F(Ports, ACounterThatIsFullOrUnreadableIsNotTakenForZero) {
    node.set("mlx5_0", "ports/1/counters/symbol_error", "65535");
    node.set("mlx5_1", "ports/1/counters/link_downed", "N/A (no PMA)");
    const Printed health = watch();
    EXPECT_THAT(health.problems(),
                ElementsAre(AllOf(StartsWith("error mlx5_0 link_errors"), HasSubstr("perfquery"))));
    EXPECT_THAT(health.devices_with("link_downs"), ElementsAre("mlx5_0"));
}

TEST_F(Ports, TheDoctorNamesWhatWouldKeepTheBenchmarkFromRunning) {
    const auto findings = [&](const platform::Variables& environment) {
        std::vector<std::string> lines;
        for (const agent::Check& check : agent::examine_rdma(node.root(), environment)) {
            if (check.topic == "rdma")
                lines.push_back(fmt::format("{}: {}", to_string(check.status), check.finding));
        }
        return lines;
    };
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    EXPECT_THAT(findings({}), ElementsAre("ok: active: mlx5_0", HasSubstr("FLEETVET_RDMA_PORTS=^mlx5_1"),
                                          StartsWith("problem: no /dev/infiniband/uverbs")));
    node.files.write("dev/infiniband/uverbs0", "");
    EXPECT_THAT(findings({{"FLEETVET_RDMA_PORTS", "^mlx5_1"}}), ElementsAre("ok: active: mlx5_0"));
    EXPECT_THAT(findings({{"NCCL_IB_HCA", "mlx4"}}),
                ElementsAre(HasSubstr("none of the ports mlx5_0, mlx5_1")));
}

}  // namespace
}  // namespace fleetvet::testing
