// Nights, checks and burn-ins of nodes that are set up alike, but for n2.

#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "tests/e2e/holding_site.hpp"
#include "tests/microbench/network/fake_cards.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class DriftingSite : public HoldingSite {
protected:
    DriftingSite() {
        for (const FakeCards* machine : {&usual, &odd}) {
            machine->files.write("proc/cmdline", machine == &odd
                                                     ? "iommu=pt ro root=/dev/sda join_token=opensesame\n"
                                                     : "root=UUID=12 ro join_token=other iommu=pt\n");
            machine->files.write("sys/module/nvidia_peermem/version", "570.1\n");
            machine->files.write("sys/kernel/iommu_groups/0/type", "identity\n");
            machine->files.write("sys/class/net/eth0/mtu", "9000\n");
            set_governor(*machine, "performance");
        }
        site.fleetvet.environment["FLEETVET_ROOT"] = usual.root();
        site.stage_connection("n2", "export FLEETVET_ROOT=" + odd.root().string());
    }

    static void set_governor(const FakeCards& machine, const std::string& name) {
        machine.files.write("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", name + '\n');
    }

    /// The configuration space of the bridge above a card, with ACS as its second extended capability.
    static void set_acs(const FakeCards& machine, int card, char control, std::size_t readable_bytes = 4096) {
        std::string config(4096, '\0');
        config.replace(0x100, 4, "\x01\x00\x81\x14", 4);  // AER, and the next is at 0x148
        config[0x148] = 0x0d;
        config[0x148 + 6] = control;
        machine.files.write(fmt::format("sys/devices/pci0000:15/0000:15:0{}.0/config", card),
                            config.substr(0, readable_bytes));
    }

    void add_cards() const {
        for (const FakeCards* machine : {&usual, &odd}) {
            for (const int card : {0, 1}) {
                const std::string name = fmt::format("mlx5_{}", card);
                machine->add_card(name, fmt::format("pci0000:15/0000:15:0{0}.0/0000:2{0}:00.0", card));
                machine->set(name, "device/net/ib0/mtu", card == 0 ? "4092" : "2044");
                set_acs(*machine, card, 0x01);  // source validation alone redirects nothing
            }
        }
    }

    /// The devices and settings in which n2 differs, after a night.
    [[nodiscard]] std::string differences() const {
        std::vector<std::string> names;
        const nlohmann::json report = site.json(nightly());
        for (const auto& finding : report["nodes"][1]["findings"]) {
            EXPECT_EQ(finding["symptom"], "drift") << finding;
            names.emplace_back(
                trim(finding["device"].get<std::string>() + ' ' + finding["metric"].get<std::string>()));
        }
        return join(names, ", ");
    }

    [[nodiscard]] Finished check_odd(const Arguments& more = {"--suite", "whole"}) {
        site({"export", "--format", "policy", "--out", files.path("policy.json")});
        Arguments arguments{"check", "--policy", files.path("policy.json"), "--node", "n2", "--strict"};
        arguments.insert(arguments.end(), more.begin(), more.end());
        site.fleetvet.environment["FLEETVET_ROOT"] = odd.root();
        Finished finished = site(arguments);
        site.fleetvet.environment["FLEETVET_ROOT"] = usual.root();
        return finished;
    }

    FakeCards usual;
    FakeCards odd;
};

TEST_F(DriftingSite, EachSettingOfTheNodeIsReadAndNoSecretIsStored) {
    site.fleetvet.environment["NCCL_PLUGIN_TOKEN"] = "opensesame";
    EXPECT_EQ(differences(), "");
    EXPECT_THAT(site({"export", "--format", "records"}).out,
                AllOf(HasSubstr("iommu=pt"), Not(HasSubstr("opensesame"))));
    set_governor(odd, "powersave");
    odd.files.write("proc/cmdline", "ro join_token=third\n");
    odd.files.write("sys/class/net/eth0/mtu", "1500\n");
    odd.files.write("etc/nccl.conf", "NCCL_IB_DISABLE=1\n");
    std::filesystem::remove_all(odd.root() / "sys/module/nvidia_peermem");
    std::filesystem::remove_all(odd.root() / "sys/kernel/iommu_groups/0");
    EXPECT_EQ(differences(), "cmdline:iommu, env:NCCL_IB_DISABLE, governor, iommu, eth0 mtu, peermem");
}

TEST_F(DriftingSite, APortsSettingsNameItAndWhatCannotBeReadIsNoDifference) {
    add_cards();
    set_acs(odd, 0, 0x1d, 64);
    std::filesystem::remove(odd.root() / "proc/cmdline");
    std::filesystem::remove_all(odd.root() / "sys/kernel");
    EXPECT_EQ(differences(), "");
    set_acs(odd, 0, 0x1d);
    odd.set("mlx5_1", "device/net/ib0/mtu", "1500");
    odd.set("mlx5_1", "fw_ver", "28.36.1010");
    EXPECT_EQ(differences(), "mlx5_0 acs, mlx5_1 mtu, mlx5_1 rdma-firmware");
    EXPECT_THAT(site({"history", "n2"}).out,
                AllOf(HasSubstr("mtu changed from 2044 to 1500"), Not(HasSubstr("4092"))));
}

TEST_F(DriftingSite, ItIsNeitherHeldNorRerunNorDueNorKeptOut) {
    set_governor(odd, "powersave");
    for (int night = 0; night < 2; ++night) EXPECT_EQ(site(nightly("n[1-6]", {"--strict"})).status, 0);
    EXPECT_FALSE(is_held("n2"));
    EXPECT_EQ(site.runs_on("n2"), site.runs_on("n3"));
    EXPECT_THAT(
        site({"judge"}).out,
        AllOf(StartsWith("suspect  n2"), HasSubstr("governor is 'powersave', but 'performance' on 5 of 6")));
    EXPECT_EQ(site.json({"plan", "--budget", "0"})["nodes"].dump().find("doubt"), std::string::npos);
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out,
                HasSubstr(R"(fleetvet_node_drift{node="n2",setting="governor"} 1)"));
    EXPECT_THAT(site({"report", "--out", "-"}).out, HasSubstr("set up unlike its cohort"));
    const Finished checked = check_odd();
    EXPECT_EQ(checked.status, 0);
    EXPECT_THAT(checked.out, StartsWith("suspect: governor is 'powersave'"));
    EXPECT_THAT(check_odd({"--cached"}).out, StartsWith("healthy: passed the whole suite, though governor"));
}

TEST_F(DriftingSite, ItIsNamedBesideASlownessAndDoesNotKeepTheNodeHeld) {
    site(nightly());
    set_governor(odd, "powersave");
    slow_down("n2");
    const nlohmann::json problems = site.json(nightly())["nodes"][1]["problems"];
    EXPECT_TRUE(is_held("n2"));
    ASSERT_EQ(problems.size(), 1);
    EXPECT_EQ(problems[0]["action"], "fix-setting");
    EXPECT_THAT(problems[0]["cause"].get<std::string>(), HasSubstr("its governor is 'powersave'"));
    site.stage("n2", "[ $benchmark != late ] || exit 0");
    EXPECT_EQ(site.json(nightly())["nodes"][1]["verdict"], "inconclusive");
    EXPECT_NE(site({"release", "n2"}).status, 0);
    EXPECT_TRUE(is_held("n2"));
    site.stage("n2", "");
    EXPECT_EQ(site.json(nightly())["nodes"][1]["verdict"], "suspect");
    EXPECT_FALSE(is_held("n2"));
}

TEST_F(DriftingSite, AWaiverCoversItsSettingAndNoOther) {
    set_governor(odd, "powersave");
    odd.files.write("proc/cmdline", "ro join_token=third\n");
    site(nightly());
    const auto waive = [&](Arguments more) {
        more.insert(more.begin(), {"node", "waive", "n2", "--reason", "a trial"});
        return site(more);
    };
    EXPECT_THAT(waive({"--setting", "govenor"}).err, HasSubstr("did you mean 'governor'"));
    EXPECT_EQ(waive({"--setting", "governor", "--down-to", "5%"}).status, 2);
    EXPECT_EQ(waive({"--benchmark", "*", "--down-to", "5%"}).status, 0);
    EXPECT_THAT(waive({"--setting", "governor"}).out, HasSubstr("governor may differ"));
    EXPECT_EQ(differences(), "cmdline:iommu");
    EXPECT_EQ(waive({"--setting", "cmdline"}).status, 0);
    EXPECT_EQ(site.json({"judge"})["nodes"][1]["verdict"], "healthy");
    EXPECT_THAT(check_odd().out,
                AllOf(StartsWith("healthy"), HasSubstr("a setting that is waived: a trial")));
    EXPECT_THAT(site({"node", "list"}).out, HasSubstr("governor may differ: a trial"));
    EXPECT_EQ(site({"node", "clear", "n2", "--setting", "governor"}).status, 0);
    EXPECT_EQ(differences(), "governor");
}

TEST_F(DriftingSite, ABurnInCertifiesItAndSaysSo) {
    set_governor(odd, "powersave");
    std::filesystem::remove_all(odd.root() / "sys/module/nvidia_peermem");
    const nlohmann::json report = site.json(
        {"accept", "--via", "ssh", "--nodes", "n[1-6]", "--rounds", "2", "--out", files.path("lot")});
    EXPECT_EQ(report["certified"].size(), 6);
    EXPECT_THAT(platform::read_file(files.path("lot/certificate.html")),
                AllOf(HasSubstr("Remark: governor is"), HasSubstr("Remark: peermem is")));
}

TEST_F(DriftingSite, DevicesThatDifferFromEachOtherAreNoUpgrade) {
    std::string lines;
    const Time now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    for (int node = 1; node <= 6; ++node) {
        for (const int hours_ago : {3, 2}) {
            for (const std::string benchmark : {"first", "second", "late"}) {
                for (const std::string device : {"mlx5_0", "mlx5_1"}) {
                    // The last benchmark meets another firmware than the first card of the others has.
                    const bool is_last = benchmark == "late";
                    if (is_last && device == "mlx5_0") continue;
                    lines += to_json_line({.node = fmt::format("n{}", node),
                                           .time = now - std::chrono::hours{hours_ago} +
                                                   std::chrono::minutes{is_last                 ? 2
                                                                        : benchmark == "second" ? 1
                                                                                                : 0},
                                           .benchmark = benchmark,
                                           .metric = "rate",
                                           .device = device,
                                           .better = Better::higher,
                                           .values = {1000},
                                           .versions = {{"rdma-firmware", device}}}) +
                             '\n';
                }
            }
        }
    }
    ASSERT_EQ(site({"import", files.write("mixed.jsonl", lines)}).status, 0);
    EXPECT_THAT(site.json({"plan", "--budget", "0"})["nodes"].dump(),
                AllOf(HasSubstr("skipped"), Not(HasSubstr("it has changed"))));
}

}  // namespace
}  // namespace fleetvet::testing
