// `watch` on a node with two imaginary GPUs, the ports mlx5_0 and mlx5_1 in use, and mlx5_2 with no cable.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/file.h>

#include <fstream>

#include "core/base/text.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "tests/e2e/site.hpp"
#include "tests/microbench/network/fake_cards.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

class Watch : public ::testing::Test {
protected:
    Watch() {
        for (const testing::FakeCards* machine : {&usual, &node}) {
            for (const char* number : {"0", "1", "2"})
                machine->add_card(std::string("mlx5_") + number,
                                  fmt::format("pci0000:40/0000:4{}:00.0", number));
            machine->set("mlx5_2", "ports/1/state", "1: DOWN");
            machine->add_gpu("0000:10:00.0");
            machine->add_gpu("0000:18:00.0");
            machine->files.write("proc/uptime", "1000.00 1.00\n");
            machine->files.write("proc/sys/kernel/random/boot_id", "first\n");
            machine->files.write("dev/kmsg", "6,1,0,-;Linux version 6.8\n");
            machine->files.write("standin.conf", "gpus=2\n");
        }
        site.fleetvet.environment["FLEETVET_ROOT"] = node.root();
        site.fleetvet.environment["FLEETVET_LOCK"] = files.path("lock.n5");
        site.fleetvet.environment["XDG_STATE_HOME"] = files.path("state");
        site.fleetvet.environment["LD_LIBRARY_PATH"] = testing::build_folder() / "tests/gpu_standin/lib";
        for (const char* name : {"n1", "n2", "n3", "n4"})
            site.stage_connection(name, fmt::format("export FLEETVET_ROOT={0} GPU_STANDIN=seed={1}",
                                                    usual.root().string(), name + 1));
        configure();
    }

    void configure(const std::string& more = "") const {
        files.write("site.yaml", "suite: brief.yaml\ncheck: {suite: brief.yaml, port_wait: 0s" + expiry +
                                     "}\nwatch: {timeout: 2m" + more + "}\n" +
                                     (has_policy ? "policy: policy.json\n" : ""));
    }

    void set_gpus(const std::string& settings) const {
        node.files.write("standin.conf", "gpus=2\n" + join(split(settings, ' '), "\n"));
    }

    void log(const std::string& message) const {
        std::ofstream(node.root() / "dev/kmsg", std::ios::app) << "4,2,900000000,-;" << message << '\n';
    }

    /// The exit status and the line.
    [[nodiscard]] std::string run(std::vector<std::string> arguments) const {
        arguments.insert(arguments.end(), {"--node", "n5"});
        const testing::Finished finished = site(std::move(arguments));
        return std::to_string(finished.status) + ' ' + finished.out;
    }
    [[nodiscard]] std::string watch() const { return run({"watch"}); }
    [[nodiscard]] std::string cached() const { return run({"check", "--cached"}); }
    [[nodiscard]] std::string hold() const {
        return site.json({"check", "--cached", "--node", "n5"}).value("hold", "");
    }

    /// Returns the findings and the actions, and leaves a new policy.
    std::string night() {
        const auto report = site.json({"nightly", "--via", "ssh", "--nodes", "n[1-5]", "--scan", "none"});
        export_policy();
        std::string news;
        for (const auto& one : report.at("nodes")) {
            for (const auto& finding : one.at("findings"))
                news += finding.at("message").get<std::string>() + '\n';
        }
        for (const char* key : {"actions", "warnings"}) {
            for (const auto& one : report.at(key)) news += one.dump() + '\n';
        }
        return news;
    }

    void export_policy() {
        ASSERT_EQ(site({"export", "--format", "policy", "--out", files.path("policy.json")}).status, 0);
        has_policy = true;
        configure();
    }

    /// The store's records that came from `watch`.
    [[nodiscard]] std::vector<nlohmann::json> stored() const {
        std::vector<nlohmann::json> records;
        for (const std::string& line : split(site({"export", "--format", "records"}).out, '\n')) {
            if (line.find("\"watch-") != std::string::npos) records.push_back(nlohmann::json::parse(line));
        }
        return records;
    }

    [[nodiscard]] std::filesystem::path state(const std::string& name) const {
        return files.path("state/fleetvet/nodes/n5/" + name);
    }

    static constexpr const char* double_bit_error = "NVRM: Xid (PCI:0000:18:00): 48, pid=7, DBE";

    testing::FakeCards usual;
    testing::FakeCards node;  ///< n5.
    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
    bool has_policy = false;
    std::string expiry;
};

TEST_F(Watch, ACleanReadingVouchesForNothingWhateverAJobHasDone) {
    set_gpus("busy=1");
    log("NVRM: Xid (PCI:0000:18:00): 31, pid=7, name=python, MMU Fault");
    EXPECT_EQ(watch(), "0 healthy: no fault found by gpu-health, rdma-health, gpu-xid; speed not verified\n");
    EXPECT_THAT(cached(), StartsWith("3 inconclusive: this node has no verdict"));
    set_gpus("");
    EXPECT_EQ(night(), "");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    EXPECT_THAT(stored(), IsEmpty());
}

TEST_F(Watch, AHardFailureOverrulesAPassAndOnlyAPassClearsIt) {
    ASSERT_EQ(night(), "");
    ASSERT_THAT(run({"check"}), StartsWith("0 healthy"));
    log(double_bit_error);
    const auto reading = site.json({"watch", "--node", "n5"});
    EXPECT_EQ(testing::verdicts_in(reading), "n5 defective");
    EXPECT_EQ(reading.at("nodes")[0].at("problems")[0].at("action"), "reset-gpu");
    EXPECT_THAT(cached(),
                AllOf(StartsWith("1 defective: gpu1 gpu-xid reset_xids failed"), HasSubstr("Xid 48")));
    EXPECT_EQ(hold(), "now");

    log("fleetvet: reset 0000:18:00");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    expiry = ", expires: 1ms";
    configure();
    EXPECT_THAT(cached(), StartsWith("1 defective"));
    EXPECT_EQ(hold(), "no") << "a mended node that is resumed must not be drained again";
    expiry.clear();
    configure();
    EXPECT_THAT(run({"check", "--only", "first"}), StartsWith("0 healthy"));
    EXPECT_THAT(cached(), StartsWith("1 defective"));
    EXPECT_THAT(run({"check"}), StartsWith("0 healthy"));
    EXPECT_THAT(cached(), StartsWith("0 healthy"));
}

TEST_F(Watch, ANightOrARebootVoidsAFailureAndRevivesNoOlderPass) {
    ASSERT_EQ(night(), "");
    ASSERT_THAT(run({"check"}), StartsWith("0 healthy"));
    set_gpus("gpu0.remap_pending=1");
    EXPECT_THAT(watch(), StartsWith("1 defective: gpu0 gpu-health remap_pending failed"));
    set_gpus("");
    EXPECT_EQ(night(), "");
    EXPECT_THAT(cached(), StartsWith("3 inconclusive: `fleetvet watch` has seen a failure since"));

    set_gpus("gpu1.lost=1");
    EXPECT_THAT(watch(), AllOf(StartsWith("1 defective"), HasSubstr("gpu1 is lost")));
    node.files.write("proc/sys/kernel/random/boot_id", "second\n");
    EXPECT_THAT(cached(), StartsWith("3 inconclusive: the node has rebooted"));
}

TEST_F(Watch, ItKeepsOffTheGpusOfARunAndWhatItSeesMeanwhileOutlastsThatPass) {
    ASSERT_EQ(night(), "");
    site.stage("n5", R"(touch "$SITE/running"; while [ ! -e "$SITE/go" ]; do sleep 0.05; done)");
    testing::Running check = site.start({"check", "--node", "n5"});
    site.wait_for_file("running");
    set_gpus("lost=1");  // as in a reset
    EXPECT_THAT(watch(), AllOf(StartsWith("3 inconclusive"), HasSubstr("a run of fleetvet has the GPUs")));
    set_gpus("");
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    EXPECT_THAT(watch(), StartsWith("1 defective: mlx5_1"));
    node.set("mlx5_1", "ports/1/state", "4: ACTIVE");
    files.write("go", "");
    EXPECT_EQ(check.wait().status, 0);
    EXPECT_THAT(cached(), StartsWith("1 defective: mlx5_1"));
}

TEST_F(Watch, CountersAreJudgedByTheirGrowthSinceTheReadingBefore) {
    set_gpus("ecc_corrected=50000");
    EXPECT_THAT(watch(), StartsWith("0 healthy")) << "nobody knows when these came";
    set_gpus("ecc_corrected=50000 gpu1.ecc_corrected=50200");
    EXPECT_THAT(watch(), AllOf(StartsWith("0 suspect: gpu1"), HasSubstr("had 200 corrected ECC errors")));
    EXPECT_THAT(cached(), StartsWith("3 inconclusive: this node has no verdict"));
    set_gpus("ecc_corrected=50000 gpu1.ecc_corrected=59200");
    EXPECT_THAT(watch(), AllOf(StartsWith("1 defective: gpu1"), HasSubstr("had 9000 corrected ECC errors")));
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
}

TEST_F(Watch, NoGrowthIsCountedAcrossAResetASwapARebootANewDriverOrALongGap) {
    set_gpus("ecc_corrected=90000");
    ASSERT_THAT(watch(), StartsWith("0 healthy"));
    set_gpus("ecc_corrected=10000");
    EXPECT_THAT(watch(), StartsWith("0 healthy")) << "reset";
    set_gpus("ecc_corrected=20000 seed=9");
    EXPECT_THAT(watch(), StartsWith("0 healthy")) << "swap";
    int errors = 20000;
    for (const auto& [file, text] : {std::pair("proc/sys/kernel/random/boot_id", "second"),
                                     {"sys/module/nvidia/version", "580.1"},
                                     {"proc/uptime", "4601.00 1.00"}}) {
        node.files.write(file, text);
        set_gpus(fmt::format("ecc_corrected={} seed=9", errors += 10000));
        EXPECT_THAT(watch(), StartsWith("0 healthy")) << file;
    }
    set_gpus("ecc_corrected=60000 seed=9");
    EXPECT_THAT(watch(), StartsWith("1 defective"));
}

TEST_F(Watch, APortThatFailsHoldsOnlyOnceThatHasLastedAndOneWithNoCableNever) {
    node.set("mlx5_2", "ports/1/counters/link_downed", "4");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    node.set("mlx5_2", "ports/1/counters/link_downed", "5");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    EXPECT_THAT(watch(), StartsWith("1 defective: mlx5_1 rdma-health link_up failed"));
    EXPECT_EQ(hold(), "announce");
    configure(", shared_wait: 1ms");
    EXPECT_THAT(watch(), StartsWith("1 defective"));
    EXPECT_EQ(hold(), "unless-shared");
    node.set("mlx5_1", "ports/1/state", "4: ACTIVE");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    EXPECT_EQ(hold(), "announce");
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    EXPECT_THAT(watch(), StartsWith("1 defective"));
    EXPECT_EQ(hold(), "announce") << "a second outage has not lasted since the first";
    node.set("mlx5_1", "ports/1/state", "4: ACTIVE");
    node.set("mlx5_0", "ports/1/counters/link_downed", "5");
    EXPECT_THAT(watch(), HasSubstr("mlx5_0 lost its link 2 times since the reading before"));
}

TEST_F(Watch, WithNoPolicyAPortStaysInUseUntilItIsLeftOutOrRenamed) {
    ASSERT_THAT(watch(), StartsWith("0 healthy"));
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    node.files.write("sys/module/nvidia/version", "580.1");
    EXPECT_THAT(watch(), StartsWith("1 defective: mlx5_1"));
    site.fleetvet.environment["FLEETVET_RDMA_PORTS"] = "^mlx5_1";
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    site.fleetvet.environment.erase("FLEETVET_RDMA_PORTS");
    EXPECT_THAT(watch(), StartsWith("1 defective: mlx5_1"));

    std::filesystem::remove_all(node.root() / "sys/class/infiniband");
    EXPECT_THAT(watch(), StartsWith("1 defective: the RDMA port mlx5_0 is in use, but absent"));
    EXPECT_EQ(hold(), "announce");
    node.add_card("ibp5", "pci0000:40/0000:45:00.0");
    node.add_card("ibp6", "pci0000:40/0000:46:00.0");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
}

TEST_F(Watch, WithNoPolicyALinkThatHasFallenWarnsUntilItIsBack) {
    ASSERT_THAT(watch(), StartsWith("0 healthy"));
    node.set("mlx5_1", "ports/1/rate", "100 Gb/sec (4X EDR)");
    for (int reading = 0; reading < 2; ++reading)
        EXPECT_THAT(watch(), AllOf(StartsWith("0 suspect: mlx5_1"), HasSubstr("from 50 to 12.5 GB/s")));
    node.set("mlx5_1", "ports/1/rate", "400 Gb/sec (4X NDR)");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
    set_gpus("gpu0.nvlinks=0");
    EXPECT_THAT(watch(), AllOf(StartsWith("0 suspect: gpu0"), HasSubstr("from 18 to 0 links")));
}

TEST_F(Watch, AGpuThatLeavesTheBusIsLostUntilAReboot) {
    ASSERT_THAT(watch(), StartsWith("0 healthy"));
    node.remove_gpu("0000:18:00.0");
    node.files.write("standin.conf", "gpus=1\n");
    for (const char* driver : {"570.1", "580.1"}) {
        node.files.write("sys/module/nvidia/version", driver);
        EXPECT_THAT(watch(), AllOf(StartsWith("1 defective"), HasSubstr("in this boot: 0000:18:00.0")));
        EXPECT_EQ(hold(), "now");
    }
    node.files.write("proc/sys/kernel/random/boot_id", "second\n");
    EXPECT_THAT(watch(), StartsWith("0 healthy"));
}

TEST_F(Watch, AFaultOfTheWholeFleetExcusesNoBadMemoryOrLostGpu) {
    ASSERT_EQ(night(), "");
    auto policy = nlohmann::json::parse(platform::read_file(files.path("policy.json")));
    policy["broken_tests"].push_back({policy["nodes"]["n5"]["cohort"], "gpu-health"});
    files.write("policy.json", policy.dump());
    set_gpus("power_brake=1");
    EXPECT_THAT(watch(), StartsWith("3 inconclusive"));
    for (const char* fault : {"gpu1.remap_failed=1", "gpu1.lost=1"}) {
        set_gpus(fault);
        EXPECT_THAT(watch(), StartsWith("1 defective: gpu1"));
        EXPECT_EQ(hold(), "now");
    }
    node.remove_gpu("0000:18:00.0");
    node.files.write("standin.conf", "gpus=1\n");
    EXPECT_THAT(watch(), StartsWith("1 defective"));
    EXPECT_EQ(hold(), "now");
}

TEST_F(Watch, ThePolicyExcusesABootABrokenTestAndMaintenance) {
    ASSERT_EQ(night(), "");
    node.set("mlx5_1", "ports/1/state", "1: DOWN");
    node.files.write("proc/uptime", "60.00 1.00\n");
    EXPECT_THAT(watch(), AllOf(StartsWith("3 inconclusive: mlx5_1"), HasSubstr("has just booted")));
    node.files.write("proc/uptime", "1000.00 1.00\n");
    EXPECT_THAT(watch(), StartsWith("1 defective: mlx5_1"));

    auto policy = nlohmann::json::parse(platform::read_file(files.path("policy.json")));
    policy["broken_tests"].push_back({policy["nodes"]["n5"]["cohort"], "rdma-health"});
    files.write("policy.json", policy.dump());
    EXPECT_THAT(watch(), AllOf(StartsWith("3 inconclusive"), HasSubstr("broken on most of the cohort")));
    EXPECT_THAT(cached(), StartsWith("3 inconclusive"));

    ASSERT_EQ(site({"node", "maintenance", "n5", "--reason", "cables"}).status, 0);
    export_policy();
    log(double_bit_error);
    EXPECT_THAT(watch(), AllOf(StartsWith("3 inconclusive"), HasSubstr("in maintenance")));
    EXPECT_THAT(cached(), StartsWith("3 inconclusive"));
}

TEST_F(Watch, AHungDriverIsInconclusiveHidesNoXidAndGetsNoSecondWorker) {
    set_gpus("hang_nvml=1");
    EXPECT_THAT(run({"watch", "--timeout", "200ms"}), StartsWith("3 inconclusive"));
    EXPECT_THAT(cached(), StartsWith("3 inconclusive"));
    node.files.write("proc/77/comm", "fleetvet-nvml\n");
    log(double_bit_error);
    const auto findings = site.json({"watch", "--node", "n5"}).at("nodes")[0].at("findings");
    EXPECT_THAT(findings[0].at("message"), HasSubstr("Xid 48"));
    EXPECT_THAT(findings.dump(), HasSubstr("the fleetvet-nvml of an earlier reading still hangs"));

    const platform::FileDescriptor other(::open(state("watch.lock").c_str(), O_RDONLY | O_CLOEXEC));
    ASSERT_EQ(::flock(other.get(), LOCK_EX), 0);
    EXPECT_EQ(watch(), "3 inconclusive: an earlier reading of this node has not ended\n");
    EXPECT_THAT(cached(), StartsWith("1 defective"));
}

TEST_F(Watch, WhatItSawReachesTheStoreOnceAndDoesNotOutweighACleanNight) {
    ASSERT_EQ(night(), "");
    ASSERT_THAT(watch(), StartsWith("0 healthy"));
    set_gpus("gpu0.power_brake=1 gpu1.pcie_width=4");
    log("nvidia-nvswitch0: SXid (PCI:0000:05:00): 20034, Fatal, Link 3");
    log("NVRM: Xid (PCI:0000:10:00): 63, Row Remapper");
    node.set("mlx5_0", "ports/1/counters/link_downed", "4");
    for (int reading = 0; reading < 3; ++reading) ASSERT_THAT(watch(), StartsWith("1 defective"));
    set_gpus("");
    log("NVRM: loading NVIDIA UNIX Open Kernel Module");

    for (int nights = 0; nights < 2; ++nights) {
        EXPECT_EQ(night(), "");
        std::vector<std::string> summaries;
        for (const nlohmann::json& record : stored()) {
            summaries.push_back(fmt::format("{} {} {}", record.value("metric", ""),
                                            record.value("outcome", "ok"), record.value("readings", 0)));
            EXPECT_TRUE(record.contains("first_seen"));
        }
        std::ranges::sort(summaries);
        EXPECT_THAT(summaries, ElementsAre("fatal_sxids failed 3", "link_downs failed 1", "pcie_width ok 3",
                                           "power_brake failed 3", "watch_xids ok 3"));
    }
    EXPECT_EQ(site({"judge"}).status, 0);
}

TEST_F(Watch, ACleanReadingReachesTheStoreAsSamplesAlone) {
    set_gpus("gpu1.busy=1");
    ASSERT_THAT(watch(), StartsWith("0 healthy"));
    set_gpus("");
    EXPECT_EQ(night(), "");
    EXPECT_THAT(stored(), IsEmpty());

    history::Store store(files.path("state/fleetvet/fleetvet.db"), history::Store::IfMissing::refuse);
    std::map<std::string, double> latest;
    for (const TimeSeries& series :
         fleet::load_telemetry(store, {"n5", "watch"}, platform::current_time()).series)
        latest[series.device + ' ' + series.signal] = series.points.back().value;
    using Samples = std::map<std::string, double>;
    EXPECT_THAT(latest, ::testing::IsSupersetOf(Samples{{"gpu0 utilization", 0},
                                                        {"gpu1 utilization", 100},
                                                        {"gpu1 temperature", 60},
                                                        {"gpu1 power", 99},
                                                        {"gpu1 sm_clock", 1000},
                                                        {"gpu1 pcie_replays", 11},
                                                        {"mlx5_0 link_downs", 3}}));
    EXPECT_FALSE(latest.contains("gpu0 remap_pending") || latest.contains("mlx5_2 link_downs"));
}

TEST_F(Watch, AFolderThatCannotBeTrustedStopsNoReadingAndBadInputIsAnError) {
    std::filesystem::create_directories(state(""));
    std::filesystem::permissions(state(""), std::filesystem::perms::all);
    log(double_bit_error);
    const testing::Finished finished = site({"watch", "--node", "n5"});
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr("nothing is kept for `check --cached`"));
    EXPECT_EQ(run({"watch", "--timeout", "0s"}), "2 ");
    EXPECT_EQ(run({"watch", "--policy", files.write("bad.json", "{")}), "2 ");
}

}  // namespace
}  // namespace fleetvet
