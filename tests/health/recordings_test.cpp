// Captures and kernel logs of real nodes, through the real program: replayed under the stand-in for NVML, and
// imported. Their sources say which fault each has.

#include <gmock/gmock.h>

#include <set>

#include "core/base/text.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

struct Recorded {
    const char* node;
    const char* capture;
    const char* log;
    const char* expected;  ///< The verdict, and each problem's action and devices.
};

const std::vector<Recorded> recorded_nodes{
    {"a10", "gpud/a10-remap-pending.txt", "", "defective; reset-gpu gpu0"},
    {"a100", "nvidia-smi/qx-a100.xml", "", "healthy"},
    {"application", "nvidia-smi/qx-h100.xml", "gpud/xid-13-43-application.log", "healthy"},
    {"braked", "gpud/h100-power-brake.txt", "",
     "defective; check-power gpu0 gpu1 gpu2 gpu3 gpu4 gpu5 gpu6 gpu7"},
    {"gb200", "nvidia-smi/qx-gb200.xml", "", "healthy"},
    {"geforce", "gpud/rtx4090-idle.txt", "", "healthy"},
    {"h100", "nvidia-smi/qx-h100.xml", "", "healthy"},
    {"h200", "exporter/h200__590.48.01.txt", "", "healthy"},
    {"l40s", "nvidia-smi/qx-l40s.xml", "", "healthy"},
    {"memory", "nvidia-smi/qx-h100.xml", "gpud/xid-48-63-94.log", "defective; reset-gpu GPU"},
    {"switch", "nvidia-smi/qx-h100.xml", "xid/xid79-and-fatal-sxid.log",
     "defective; reboot GPU; reboot nvswitch0 nvswitch1 nvswitch2"},
};

std::string summary_of(const json& node) {
    std::multiset<std::string> problems;
    for (const json& problem : node["problems"]) {
        // The captures are of many sites, each with its own driver and firmware.
        if (node["findings"][problem["findings"][0].get<std::size_t>()]["symptom"] == "drift") continue;
        problems.insert("; " + problem["action"].get<std::string>() + ' ' + join(problem["devices"], " "));
    }
    return node["verdict"].get<std::string>() + join({problems.begin(), problems.end()}, "");
}

class Recordings : public ::testing::Test {
protected:
    void SetUp() override {
        const auto found = public_data("gpu-recordings");
        if (!found) GTEST_SKIP() << "the public recordings are absent";
        folder = *found + '/';
    }

    /// A log names its GPU by address. `in_place` gives what that is called, by node.
    static void expect_verdicts(const json& report, const std::map<std::string, std::string>& in_place) {
        ASSERT_EQ(report["nodes"].size(), recorded_nodes.size());
        for (const Recorded& one : recorded_nodes) {
            const json& node =
                *std::ranges::find(report["nodes"], one.node, [](const json& each) { return each["node"]; });
            std::string expected = one.expected;
            if (in_place.contains(one.node)) expected.replace(expected.find("GPU"), 3, in_place.at(one.node));
            EXPECT_EQ(summary_of(node), expected) << node.dump();
        }
        EXPECT_THAT(
            report.dump(),
            HasSubstr(R"("device_id":"GPU-73d12ef7-f589-f867-4259-c7090ab44736","serial":"1324521052681")"));
        EXPECT_THAT(
            report.dump(),
            HasSubstr(R"("device_id":"GPU-b6c3b2be-c55b-d076-fa0e-d464e4c7e08b","serial":"1653723052734")"));
        EXPECT_THAT(report.dump(), HasSubstr("power brake, at 86 MHz"));
    }

    std::string folder;
    Site site;
};

TEST_F(Recordings, ANightOverTheReplayedFleetNamesEachFaultAndNoHealthyNode) {
    std::vector<std::string> names;
    for (const Recorded& one : recorded_nodes) {
        const std::string root = site.fleetvet.files.path("root.") + one.node;
        std::filesystem::copy(site.machine.root(), root, std::filesystem::copy_options::recursive);
        std::string capture = folder + one.capture;
        // The log is of another H100 node than the capture, whose first GPU therefore moves to the log's
        // address.
        if (one.node == std::string("memory")) {
            capture = site.fleetvet.files.write(
                "moved.xml", Running({"sed", "s/00000000:53:00/00000000:19:00/", capture}).wait().out);
        }
        std::vector<std::string> command{"python3", source_folder() / "tests/gpu_standin/replay.py", capture,
                                         root};
        if (*one.log != '\0') command.push_back(folder + one.log);
        const Finished replayed = Running(command).wait();
        ASSERT_EQ(replayed.status, 0) << replayed.err;
        site.stage_connection(one.node, fmt::format("export FLEETVET_ROOT={} LD_LIBRARY_PATH={}", root,
                                                    (build_folder() / "tests/gpu_standin/lib").string()));
        names.emplace_back(one.node);
    }
    const json report = site.json({"nightly", "--via", "ssh", "--nodes", join(names, ",")});
    expect_verdicts(report, {{"memory", "gpu0"}, {"switch", ""}});
}

TEST_F(Recordings, ImportingThemGivesTheSameVerdicts) {
    for (const Recorded& one : recorded_nodes) {
        for (const std::string file : {one.capture, one.log}) {
            if (file.empty()) continue;
            const Finished finished =
                site({"import", folder + file, "--set", std::string("node=") + one.node});
            EXPECT_EQ(finished.status, 0) << finished.err;
            EXPECT_EQ(finished.err, "");
        }
    }
    ASSERT_EQ(site({"learn"}).status, 0);
    expect_verdicts(site.json({"judge"}), {{"memory", "0000:19:00"}, {"switch", "0000:91:00"}});
}

TEST_F(Recordings, ACutOffOrForeignCaptureStoresNothing) {
    for (const char* capture : {"gpud/h100-power-brake.txt", "nvidia-smi/qx-h100.xml"}) {
        const std::string cut =
            site.fleetvet.files.write("cut", Running({"head", "-c", "50000", folder + capture}).wait().out);
        const Finished finished = site({"import", cut, "--set", "node=n1"});
        EXPECT_EQ(finished.status, 2);
        EXPECT_THAT(finished.err, HasSubstr("cut off"));
    }
    for (const char* format : {"nvidia-smi", "kernel-log"})
        EXPECT_EQ(site({"import", folder + "xid/catalog.csv", "--format", format, "--set", "node=n1"}).status,
                  2);
    EXPECT_EQ(site({"judge"}).status, 2);
}

}  // namespace
}  // namespace fleetvet::testing
