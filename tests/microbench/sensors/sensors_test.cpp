// The watch `node-health` with its real worker, on a tree that imitates a server.

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "agent/doctor/doctor.hpp"
#include "agent/health/node_health.hpp"
#include "core/base/text.hpp"
#include "health/node_health.hpp"
#include "microbench/sensors/clock.hpp"
#include "microbench/sensors/mount_health.hpp"
#include "microbench/sensors/sources.hpp"
#include "tests/microbench/sensors/fake_server.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using namespace microbench::sensors;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;

/// "fails METRIC: DETAIL" or "warns METRIC: DETAIL".
std::vector<std::string> troubles_in(const std::vector<Record>& records) {
    std::vector<std::string> troubles;
    for (const Record& record : records) {
        if (record.fault == FaultKind::none &&
            (record.outcome == Outcome::ok || record.outcome == Outcome::unsupported))
            continue;
        troubles.push_back(fmt::format("{} {}: {}", record.outcome == Outcome::ok ? "warns" : "fails",
                                       record.metric, record.detail));
    }
    return troubles;
}

class NodeHealth : public ::testing::Test {
protected:
    /// Reads the node around a minute of `load`.
    std::vector<std::string> troubles(const std::function<void()>& load = [] {}) {
        const std::vector<Record> before = agent::read_node(server.root(), "counters");
        load();
        const std::vector<Record> records =
            health::node_health_between(before, agent::read_node(server.root(), "all"), 1min);
        values.clear();
        details.clear();
        for (const Record& record : records) {
            EXPECT_EQ(record.device, "");
            EXPECT_TRUE(details.emplace(record.metric, record.detail).second) << record.metric;
            if (!record.values.empty()) values[record.metric] = record.values[0];
        }
        return troubles_in(records);
    }

    testing::FakeServer server;
    std::map<std::string, double> values;
    std::map<std::string, std::string> details;
};

TEST_F(NodeHealth, ASoundServerHasNoTroubleAndItsPartsAreCounted) {
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_THAT(values,
                IsSupersetOf({Pair("memory_size", 504), Pair("dimms", 4), Pair("edac_dimms", 2),
                              Pair("network_lanes", 16), Pair("storage_lanes", 2), Pair("switch_lanes", 16),
                              Pair("other_lanes", 0), Pair("fans", 3), Pair("power_supplies", 2),
                              Pair("nvme_media_errors", 0), Pair("aer_corrected", 0)}));
    EXPECT_EQ(details["dimms"], "empty: DIMM_E, DIMM_F");
}

TEST_F(NodeHealth, ACopyOfANodeShowsNothingOfThisMachine) {
    server.remove("usr");
    server.put("proc/self/mountinfo", "29 1 4095:2 / / rw,relatime shared:1 - ext4 /dev/nvme0n1p2 rw");
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_EQ(details["fan_faults"], "ipmi: ipmitool is not installed");
    EXPECT_EQ(details["disk_faults"], "disks: no disk is mounted for writing");
    EXPECT_THAT(details["clock_unsynchronized"], HasSubstr("is not a running system"));
    EXPECT_THAT(agent::read_node(testing::FakeNode().root(), "all"), IsEmpty());
}

TEST_F(NodeHealth, AGpusMemoryIsNotTheHosts) {
    server.put("sys/devices/system/node/node0/cpulist", "0-1");
    server.put("sys/devices/system/node/node2/cpulist", "");
    server.put("sys/devices/system/node/node2/meminfo", fmt::format("Node 2 MemTotal:  {} kB", 96 << 20));
    troubles();
    EXPECT_EQ(values["memory_size"], 504 - 96);
}

TEST_F(NodeHealth, CorrectedMemoryErrorsWarnByTheirRateAndUncorrectedOnesFail) {
    server.set_memory_errors(9000, 0);
    EXPECT_THAT(troubles([&] { server.set_memory_errors(9099, 0); }), IsEmpty()) << "910 a day";
    EXPECT_THAT(
        troubles([&] { server.set_memory_errors(9199, 0); }),
        ElementsAre(StartsWith("warns edac_corrected: mc0/dimm1 (CPU_SrcID#0_MC#0_Chan#1_DIMM#0) had 100 ")));
    server.set_memory_errors(10'000, 1);
    EXPECT_THAT(troubles(),
                ElementsAre(StartsWith("warns edac_corrected_per_day: mc0/dimm1"),
                            AllOf(StartsWith("fails edac_uncorrected"), HasSubstr("since the boot"))));
}

TEST_F(NodeHealth, AnErrorThatTheControllerCannotPlaceCountsAndOutlivesItsDriver) {
    server.put("sys/devices/system/edac/mc/mc0/ue_count", "2");
    EXPECT_THAT(troubles([&] { server.remove("sys/devices/system/edac"); }),
                ElementsAre(StartsWith("fails edac_uncorrected: mc0 had 2 ")));
}

TEST_F(NodeHealth, AMachineCheckFailsUnderLoadAndThenWarns) {
    EXPECT_THAT(troubles([&] { server.set_machine_checks(1); }),
                Contains(StartsWith("fails machine_checks:")));
    EXPECT_THAT(troubles(), ElementsAre(StartsWith("warns machine_checks_since_boot:")));
}

TEST_F(NodeHealth, ThrottlingWarnsOnlyForAFifthOfTheRun) {
    EXPECT_THAT(troubles([&] { server.set_throttling(10'250); }), IsEmpty());
    EXPECT_THAT(troubles([&] { server.set_throttling(40'250); }),
                ElementsAre(StartsWith("warns cpu_throttle_time: socket 1 had 30.0 s")));
}

TEST_F(NodeHealth, PcieErrorsCountAsTheyGrowAndProbesDoNot) {
    server.set_aer(50'000, 0, 0);
    EXPECT_THAT(troubles([&] { server.set_aer(50'010, 700, 0); }), IsEmpty());
    EXPECT_THAT(troubles([&] { server.set_aer(50'510, 700, 1); }),
                ElementsAre(StartsWith("warns aer_corrected: 0000:18:00.0 had 500 "),
                            StartsWith("fails aer_fatal:"), StartsWith("warns aer_fatal_since_boot:")));
}

TEST_F(NodeHealth, HalfALinkIsLeftToTheCohortAndLessWarnsUnlessTheCardSleeps) {
    server.set_card_lanes(8);
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_EQ(values["network_lanes"], 8);
    EXPECT_EQ(details["network_lanes"], "0000:18:00.0 has 8 of its 16 lanes");
    server.set_card_lanes(4);
    EXPECT_THAT(troubles(), ElementsAre("warns narrow_links: 0000:18:00.0 has 4 of its 16 lanes"));
    server.put(server.pci(server.card) + "/power/runtime_status", "suspended");
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_EQ(values["network_lanes"], 16);
}

TEST_F(NodeHealth, ACardThatHasLeftTheBusAndAHypervisorsVolumeHaveNoLanes) {
    server.set_card_lanes(63);
    server.add_link("0000:15:1f.0", "0x010802", 4, 4);
    server.put(server.pci("0000:15:1f.0/vendor"), "0x1d0f");
    troubles();
    EXPECT_THAT(values, IsSupersetOf({Pair("network_lanes", 0), Pair("storage_lanes", 2)}));
}

TEST_F(NodeHealth, ADeadFanOrSupplyWarnsAndIsNotCountedButOneWithNoFeedIs) {
    server.put("bmc/Fan",
               "FAN1             | 41h | lnr | 29.1 | 0 RPM\n"
               "FAN2             | 42h | ucr | 29.2 | 25500 RPM\n"
               "Fan Block 3      | 0Bh | ok  |  7.3 | 21.56 percent, Transition to Running\n"
               "Fans             | 0Dh | ok  |  7.5 | 0 percent, Redundancy Lost");
    server.put(
        "bmc/Power Supply",
        "Power Supply 1   | 06h | ok  | 10.1 | 0 Watts, Presence detected, Failure detected\n"
        "PS2 Status       | C9h | ok  | 10.2 | Presence detected, Failure detected, Power Supply AC lost\n"
        "PS3 Status       | CAh | ok  | 10.3 | Presence detected\n"
        "PS3 Fail         | CBh | ok  | 10.3 | Predictive Failure Deasserted");
    EXPECT_THAT(troubles(),
                ElementsAre("warns fan_faults: FAN1 is past its critical limit; Fans: redundancy lost",
                            "warns power_faults: Power Supply 1 (10.1): failure detected; PS2 Status (10.2): "
                            "failure detected, power supply ac lost"));
    EXPECT_THAT(values, IsSupersetOf({Pair("fans", 2), Pair("power_supplies", 2)}));
    server.put("bmc/Power Supply",
               "PS Redundancy    | 74h | ok  |  7.1 | Non-Redundant: Insufficient Resources");
    EXPECT_THAT(troubles(), Contains(StartsWith("fails too_little_power:")));
}

TEST_F(NodeHealth, ABmcThatRefusesOrHasReadNothingIsAMissingSource) {
    server.put("bmc/Fan", "FAN1             | 41h | ns  | 29.1 | No Reading");
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_EQ(details["fans"], "ipmi: the BMC has no reading of a fan");
    server.put("bmc/Power Supply", "");
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_THAT(values, Not(Contains(Key("fans"))));
    server.add_tool("ipmitool", "echo 'Could not open device at /dev/ipmi0: Permission denied' >&2; exit 1");
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_THAT(details["fan_faults"], HasSubstr("Permission denied"));
}

TEST_F(NodeHealth, ASensorChipsFanAtRestIsNoFaultButASlowOneIs) {
    for (const auto& [file, text] :
         std::map<std::string, std::string>{{"0/name", "nct6779"},
                                            {"0/fan1_input", "1800"},
                                            {"0/fan1_min", "600"},  // sound
                                            {"0/fan2_input", "0"},
                                            {"0/fan2_min", "600"},
                                            {"0/fan2_alarm", "1"},  // an empty header
                                            {"0/fan3_input", "0"},
                                            {"0/pwm3", "0"},  // switched off
                                            {"1/name", "amdgpu"},
                                            {"1/fan1_input", "900"},
                                            {"2/name", "dps920ab"},
                                            {"2/in1_label", "vin"},
                                            {"2/in1_input", "230000"},
                                            {"2/fan1_input", "0"}})
        server.put("sys/class/hwmon/hwmon" + file, text);
    EXPECT_THAT(troubles(), IsEmpty());
    EXPECT_EQ(values["hwmon_fans"], 2);
    server.put("sys/class/hwmon/hwmon0/fan1_input", "300");
    server.put("sys/class/hwmon/hwmon2/in1_lcrit_alarm", "1");
    EXPECT_THAT(troubles(), ElementsAre("warns hwmon_fan_alarms: nct6779 fan1 turns too slowly",
                                        "warns hwmon_power_alarms: dps920ab vin is past its critical limit"));
}

TEST_F(NodeHealth, AWornDriveWarnsAndOneThatTakesNoWritesFails) {
    EXPECT_THAT(troubles([&] { server.set_smart(4, 104, 19); }),
                ElementsAre(StartsWith("warns nvme_media_errors: nvme0 (serial S64HNE0T1) had 2 "),
                            StartsWith("warns nvme_wear:"), HasSubstr("calls itself unreliable")));
    server.set_smart(8, 3, 19);
    server.put("sys/class/nvme/nvme0/state", "dead");
    EXPECT_THAT(troubles(),
                ElementsAre(StartsWith("fails nvme_dead:"),
                            "fails nvme_failures: nvme0 (serial S64HNE0T1) has become read-only"));
}

TEST_F(NodeHealth, ADriveOnTheBusWithNoControllerIsDeadUnlessItIsAnotherDrivers) {
    const std::string drive = testing::FakeServer::pci("0000:15:02.0/0000:20:00.0");
    server.remove("sys/class/nvme/nvme0");
    server.put(drive + "/driver_override", "(null)");
    EXPECT_THAT(troubles(), ElementsAre(StartsWith("fails nvme_dead: the drive at 0000:20:00.0 ")));
    server.put(drive + "/driver_override", "none");
    EXPECT_THAT(troubles(), IsEmpty());
    server.put(drive + "/driver_override", "(null)");
    std::filesystem::create_symlink("../../../../bus/pci/drivers/vfio-pci", server.root() / drive / "driver");
    EXPECT_THAT(troubles(), IsEmpty());
}

TEST_F(NodeHealth, SmartctlStandsInAndIsReadWhateverItsExitStatus) {
    server.remove("usr/bin/nvme");
    server.add_tool("smartctl", R"(echo '{"smartctl": {"exit_status": 8}, "nvme_smart_health_information_log":
        {"critical_warning": 1, "available_spare": 2, "percentage_used": 61, "media_errors": 0}}'; exit 8)");
    EXPECT_THAT(troubles(), ElementsAre(HasSubstr("has run out of spare blocks")));
    EXPECT_EQ(values["nvme_wear"], 61);
}

TEST_F(NodeHealth, ADrivesOldErrorsAreNotNewBecauseTheFirstReadingMissedThem) {
    server.put("dev/nvme0", "");
    EXPECT_THAT(troubles([&] { server.set_smart(0, 3, 17); }), IsEmpty());
    EXPECT_THAT(values, Contains(Pair("nvme_media_errors", 0)));
}

TEST_F(NodeHealth, TheFastSourcesRunNoTool) {
    for (const char* tool : {"ipmitool", "nvme"}) server.add_tool(tool, "touch \"$FLEETVET_ROOT/ran\"");
    EXPECT_THAT(agent::read_node(server.root(), "fast"),
                Contains(::testing::Field(&Record::metric, "dimms")));
    EXPECT_FALSE(std::filesystem::exists(server.root() / "ran"));
    EXPECT_THAT(troubles_in(agent::read_node(server.root(), "ipml")),
                ElementsAre(HasSubstr("did you mean 'ipmi'")));
}

TEST_F(NodeHealth, ABmcOrAFileThatHangsIsGivenUp) {
    server.add_tool("ipmitool", "exec sleep 1000");
    server.remove("proc/meminfo");
    ASSERT_EQ(::mkfifo(server.files.path("proc/meminfo").c_str(), 0600), 0);
    EXPECT_THAT(troubles_in(agent::read_node(server.root(), "memory,ipmi", 200ms)),
                ElementsAre(AllOf(StartsWith("warns silent_sources: memory: it does not answer; ipmi: "))));
}

TEST_F(NodeHealth, DoctorNamesWhatIsReadAndWhyNotTheRest) {
    std::vector<std::string> lines;
    for (const agent::Check& check : agent::examine_sensors(server.root()))
        lines.push_back(fmt::format("{} {}", to_string(check.status), check.finding));
    EXPECT_EQ(lines.at(0),
              "ok reads memory, smbios, edac, machine-checks, throttling, pcie-links, pcie-aer, ipmi, nvme, "
              "nvme-smart");
    EXPECT_THAT(lines, Contains("absent hwmon: no sensor chip shows a fan or a power supply"));
}

[[noreturn]] void hang() {
    for (;;) ::pause();
}

TEST(Sources, OneThatHangsCostsNoOther) {
    const std::array<Source, 2> sources{
        {{"stuck", [](const Machine&) -> std::vector<Record> { hang(); }, "first", false, false, 1ms},
         {"sound", [](const Machine&) { return std::vector{amount("second", "fans", 6)}; }, "second", false,
          false, 1h}}};
    const std::vector<Record> records = records_of(read_sources(sources, "/", 1h));
    ASSERT_EQ(records.size(), 3);
    EXPECT_EQ(records[0].outcome, Outcome::unsupported);
    EXPECT_THAT(records[1].values, ElementsAre(6));
    EXPECT_EQ(records[2].detail, "stuck: it does not answer");
}

const std::vector<platform::Mount> mounts = platform::parse_mounts(
    "29 1 259:2 / / rw,relatime shared:1 - ext4 /dev/nvme0n1p2 rw,errors=remount-ro\n"
    "30 29 259:1 / /boot rw,relatime shared:2 - ext4 /dev/nvme0n1p1 rw\n"
    "31 29 7:0 / /snap/core22/1380 ro,nodev,relatime shared:3 - squashfs /dev/loop0 ro,errors=continue\n"
    "32 29 0:26 / /dev/shm rw,nosuid,nodev shared:4 - tmpfs tmpfs rw,inode64\n"
    "33 29 0:61 / /var/lib/docker/overlay2/9c/merged rw,relatime - overlay overlay rw,lowerdir=/a\n"
    "34 29 9:0 / /raid rw,relatime shared:5 - xfs /dev/md0 rw,attr2,inode64,noquota\n"
    "35 29 9:0 /pods /var/lib/kubelet rw,relatime shared:5 - xfs /dev/md0 rw,attr2,inode64,noquota\n"
    "36 29 8:1 / /images ro,relatime shared:6 - ext4 /dev/sda1 ro\n"
    "37 29 0:50 / /net rw,relatime shared:7 - autofs systemd-1 rw,fd=51,direct\n"
    "38 29 0:52 / /home rw,relatime shared:8 - nfs4 filer:/home rw,vers=4.2,hard\n");

std::vector<std::string> mount_troubles(MountUsage usage, const std::vector<platform::Mount>& all = mounts) {
    const MountProbe probe = [usage](const platform::Mount&) { return usage; };
    const Deadline far = std::chrono::steady_clock::now() + 1h;
    std::vector<Record> records = disk_records(all, probe, far);
    std::ranges::move(shared_mount_records(all, probe, far), std::back_inserter(records));
    return troubles_in(records);
}

TEST(Mounts, OnlyAFullSystemDiskFailsAndWhatIsAlwaysFullIsLeftOut) {
    EXPECT_THAT(mount_troubles({.used_bytes = 1e12}),
                ElementsAre("warns full_disks: /raid is full", "fails full_system_disks: / is full",
                            "warns full_shared_mounts: /home is full, or nearly"));
    EXPECT_THAT(mount_troubles({.used_bytes = 1e9, .free_bytes = 1e12, .inodes = 1e6}),
                Contains("fails full_system_disks: / has no inode left"));
    EXPECT_THAT(mount_troubles({.used_bytes = 1e12, .free_bytes = 5e8}),
                ElementsAre("warns full_disks: / is nearly full; /raid is nearly full", StartsWith("warns")));
    EXPECT_THAT(mount_troubles({.used_bytes = 1e12, .free_bytes = 2e9}), IsEmpty());
    EXPECT_THAT(mount_troubles({.used_bytes = 1e8, .free_bytes = 1e7}), IsEmpty());
    EXPECT_THAT(mount_troubles({}), IsEmpty()) << "they tell no size";
}

TEST(Mounts, OneThatHangsIsStaleOrHasTurnedReadOnlyWarns) {
    const MountProbe stuck = [](const platform::Mount&) -> MountUsage { hang(); };
    EXPECT_THAT(troubles_in(shared_mount_records(mounts, stuck, std::chrono::steady_clock::now())),
                ElementsAre("warns hung_mounts: /home (nfs4) does not answer"));
    EXPECT_THAT(mount_troubles({.error = ESTALE}),
                Contains(StartsWith("warns hung_mounts: /home (nfs4) is broken")));
    EXPECT_THAT(
        mount_troubles({}, platform::parse_mounts("29 1 259:2 / / rw - ext4 /dev/sda2 ro,errors=remount-ro")),
        ElementsAre("warns disk_faults: / is mounted for writing, but has become read-only"));
}

TEST(Clock, WarnsOnlyIfATimeServiceIsSetUpAndHasHadTime) {
    const testing::Scratch node;
    node.write("proc/uptime", "86400.12 1000.00\n");
    EXPECT_THAT(troubles_in({clock_record(15s, node.folder())}), IsEmpty());
    EXPECT_THAT(testing::error_of([&] { (void)clock_record(16s, node.folder()); }),
                HasSubstr("no time service"));
    node.write("etc/chrony/chrony.conf", "");
    EXPECT_THAT(troubles_in({clock_record(16s, node.folder())}),
                ElementsAre(StartsWith("warns clock_unsync")));
    node.write("proc/uptime", "45.50 1000.00\n");
    EXPECT_THAT(troubles_in({clock_record(16s, node.folder())}), IsEmpty());
}

}  // namespace
}  // namespace fleetvet
