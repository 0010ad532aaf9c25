// Nodes with synthetic AMD GPUs. Scripts stand in for PyTorch, TransferBench and rccl-tests.

#include <sys/stat.h>

#include "tests/agent/fake_instincts.hpp"
#include "tests/e2e/holding_site.hpp"
#include "tests/formats/tools/rocm_logs.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::verdicts_in;

class AmdSite : public testing::HoldingSite {
protected:
    /// Has the node's benchmark `first` measure these of HIP's devices, and `slow` at half speed.
    void measure_gpus(const std::string& node, const std::string& devices = "0 1 2 3", int slow = -1) const {
        site.stage(node, fmt::format(R"(for n in {}; do
[ $benchmark = first ] || break
[ $n = {} ] && v=500 || v=1000
echo "{{\"metric\":\"gemm\",\"better\":\"higher\",\"device\":\"hip$n\",\"values\":[$v]}}"
done)",
                                     devices, slow));
    }

    void install(const std::string& name, const std::string& script) const {
        std::filesystem::permissions(files.write("bin/" + name, "#!/bin/sh\n" + script),
                                     std::filesystem::perms::owner_all);
    }

    testing::FakeInstincts gpus{site.machine};
};

constexpr const char* advice = "no benchmark has measured the speed of its AMD GPUs; run `--suite amd`";

TEST_F(AmdSite, GpusThatNothingMeasuredLeaveTheNodeInconclusiveAndNeverHeld) {
    const auto expect_doubt = [&](const Arguments& arguments) {
        const nlohmann::json report = site.json(arguments);
        EXPECT_EQ(verdicts_in(report), "n1 inconclusive, n2 inconclusive, n3 inconclusive, n4 inconclusive")
            << arguments[0];
        EXPECT_THAT(report.at("nodes").at(0).dump(), AllOf(HasSubstr(advice), HasSubstr("_amd-74a1")))
            << arguments[0];
    };
    expect_doubt(nightly("n[1-4]", {"--strict"}));
    expect_doubt({"judge"});
    expect_doubt({"preflight", "--via", "ssh", "--nodes", "n[1-4]"});
    EXPECT_FALSE(is_held("n1"));
    EXPECT_NE(site({"preflight", "--via", "ssh", "--nodes", "n[1-4]", "--pick", "1"}).status, 0);
    const testing::Finished checked = check("n1");
    EXPECT_EQ(checked.status, 3);
    EXPECT_THAT(checked.out, HasSubstr(advice));
    const testing::Finished run = site({"run", "--suite", "quick", "--only", "gpu-gemm", "--no-store"});
    EXPECT_EQ(run.status, 3);
    EXPECT_THAT(run.err, HasSubstr(advice));
    EXPECT_EQ(site({"watch"}).status, 0) << "it claims nothing of speed";
}

TEST_F(AmdSite, AGpuIsMeasuredOnlyOnceEachOfItsPartitionsIs) {
    const auto verdict_with = [&](const std::string& last) {
        for (const char* node : {"n1", "n2", "n3", "n4"}) {
            site.stage(node, "for n in 0:0 0:1 1:0 1:1 2:0 2:1 3:0 " + last + R"(; do
echo "{\"metric\":\"gemm_part${n#*:}of2\",\"better\":\"higher\",\"device\":\"gpu${n%:*}\",\"values\":[9]}"
done)");
        }
        return site(nightly("n[1-4]")).status;
    };
    EXPECT_EQ(verdict_with(""), 3);
    EXPECT_EQ(verdict_with("3:1"), 0);
}

TEST_F(AmdSite, MeasuredGpusPassAndASlowOneIsNamedByItsPlaceOnTheBus) {
    for (const char* node : {"n1", "n2", "n3", "n4"}) measure_gpus(node);
    measure_gpus("n5", "0 1 2 3", 0);
    measure_gpus("n6", "0 1 3");
    const nlohmann::json report = site.json(nightly());
    EXPECT_EQ(verdicts_in(report),
              "n1 healthy, n2 healthy, n3 healthy, n4 healthy, n5 defective, n6 inconclusive");
    EXPECT_EQ(report.at("nodes").at(4).at("findings").at(0).at("device"), "gpu2");
    EXPECT_THAT(report.at("nodes").at(4).dump(), HasSubstr("GPU-00000000000000a2"));
    EXPECT_THAT(report.at("nodes").at(5).dump(), HasSubstr("its AMD GPUs gpu3;"));
    EXPECT_TRUE(is_held("n5"));
    EXPECT_FALSE(is_held("n6"));
    EXPECT_EQ(check("n1").status, 0);
    EXPECT_EQ(site({"check", "--policy", files.path("policy.json"), "--node", "n1", "--suite", "whole",
                    "--only", "second"})
                  .status,
              0)
        << "a part of the suite adds to the check before it";

    gpus.start_process(77, 1);
    EXPECT_THAT(check("n1").out,
                AllOf(HasSubstr("inconclusive"), HasSubstr("process 77 is running on gpu1")));
}

TEST_F(AmdSite, ANodeWhoseGpusHaveAllVanishedDoesNotPass) {
    measure_gpus("n1");
    ASSERT_EQ(site({"run", "--node", "n1"}).status, 0);
    std::filesystem::remove_all(site.machine.root() / "sys/bus/pci/devices");
    const testing::Finished run = site({"run", "--node", "n1"});
    EXPECT_EQ(run.status, 3);
    EXPECT_THAT(run.out, HasSubstr("none of this node's AMD GPUs is on the PCI bus"));
}

TEST_F(AmdSite, WatchSeesAnUncorrectableErrorAndOutlivesAFileThatHangs) {
    gpus.set(3, "ras/aca_umc", "ue: 2\nce: 0\nde: 0");
    const testing::Finished failing = site({"watch", "--json"});
    EXPECT_EQ(failing.status, 1);
    EXPECT_THAT(failing.out, HasSubstr("gpu3 has had uncorrectable ECC errors since the boot: 2"));

    const std::filesystem::path file =
        site.machine.root() / testing::FakeInstincts::folder(0) / "pcie_replay_count";
    std::filesystem::remove(file);
    ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);
    EXPECT_THAT(site({"watch", "--json", "--timeout", "300ms"}).out, HasSubstr("timed out"));
}

TEST_F(AmdSite, TheShippedSuiteRunsAmdsToolsOnEveryDevice) {
    install("TransferBench", "cat " + files.write("p2p.log", testing::transferbench_p2p));
    install("all_reduce_perf",
            R"(echo "$*" > "$SITE/arguments"; cat )" + files.write("rccl.log", testing::rccl_log));
    const testing::Finished run = site({"run", "--suite", "amd", "--only", "transferbench,rccl-tests"});
    EXPECT_THAT(run.out, AllOf(HasSubstr("gpu2>gpu0"), HasSubstr("allreduce_2gpu_1GiB_busbw"),
                               Not(HasSubstr("hip0"))));
    EXPECT_THAT(run.err, HasSubstr("its AMD GPUs gpu1, gpu3;"));
    EXPECT_THAT(platform::read_file(files.path("arguments")), HasSubstr("-g 4"));
    EXPECT_THAT(site({"doctor"}).out,
                AllOf(HasSubstr("4 AMD GPUs, driver 6.12.12"), HasSubstr("4 HIP devices")));
}

}  // namespace
}  // namespace fleetvet
