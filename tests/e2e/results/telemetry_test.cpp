// Telemetry as an operator uses it: imported, judged, planned by and acted on.

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using Json = nlohmann::json;

/// "gpu2 gpu3".
std::string flagged_devices(const Json& judgement) {
    std::set<std::string> devices;
    for (const Json& node : judgement["nodes"]) {
        for (const Json& finding : node["findings"]) {
            if (finding["severity"] != "inconclusive") devices.insert(finding["device"].get<std::string>());
        }
    }
    return join({devices.begin(), devices.end()}, " ");
}

class Telemetry : public HoldingSite {
protected:
    struct Hour {
        Duration ago{};  ///< Of its end.
        int gpu1_celsius = 60;
        int gpu1_xid = 0;  ///< In its second half.
    };

    /// An hour of synthetic samples of four busy GPUs.
    [[nodiscard]] std::string table(const std::string& node, const Hour& hour) const {
        std::string text = "time,node,metric,value,gpu\n";
        for (int minute = 0; minute <= 60; ++minute) {
            const std::string time = format_time(now - hour.ago - (60 - minute) * 1min);
            for (int gpu = 0; gpu < 4; ++gpu) {
                for (const auto& [metric, value] :
                     {std::pair("GPU_TEMP", gpu == 1 ? hour.gpu1_celsius : 60),
                      {"POWER_USAGE", 300 + minute % 7},
                      {"XID_ERRORS", gpu == 1 && minute > 30 ? hour.gpu1_xid : 0},
                      {"FB_USED", 1}})
                    text += fmt::format("{},{},DCGM_FI_DEV_{},{},{}\n", time, node, metric, value, gpu);
            }
        }
        return files.write("samples.csv", text);
    }

    Json import(const std::string& node, const Hour& hour) const {
        return site.json({"import", "--format", "telemetry", table(node, hour)});
    }

    const Time now = std::chrono::floor<std::chrono::seconds>(platform::current_time());
};

TEST_F(Telemetry, AloneItMakesNoNodeHealthyAndIsStoredOnce) {
    const Json first = import("n1", {});
    EXPECT_EQ(first["stored"], 61 * 4 * 3);
    EXPECT_EQ(first["telemetry"]["unknown_series"], 1);
    EXPECT_EQ(first["telemetry"]["unknown_samples"], 61 * 4);
    EXPECT_EQ(site.json({"import", table("n1", {})})["stored"], 0);
    EXPECT_EQ(site({"judge"}).status, 3);
    EXPECT_THAT(site({"judge", "--nodes", "n1"}).out, HasSubstr("telemetry alone makes no node healthy"));
}

TEST_F(Telemetry, ABadRowStoresNothingUnlessItIsSkipped) {
    const std::string path = table("n1", {});
    files.write("samples.csv", platform::read_file(path) + "soon,n1,DCGM_FI_DEV_GPU_TEMP,60,0\n");
    const Finished refused = site({"import", "--format", "telemetry", path});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("samples.csv:978"));
    EXPECT_EQ(site({"judge"}).status, 2);
    EXPECT_EQ(site.json({"import", "--format", "telemetry", "--skip-bad", path})["skipped"], 1);
}

TEST_F(Telemetry, ItNeitherRenewsNorSpoilsTheResults) {
    site(nightly());
    const Json before = site.json({"judge"});
    for (const char* node : {"n1.cluster.example", "n2", "n3", "n4"}) import(node, {});
    EXPECT_EQ(site.json({"judge"}), before);
}

TEST_F(Telemetry, ADoubtIsSuspectRaisesTheRiskAndHoldsNothing) {
    site(nightly());
    import("n2", {.gpu1_celsius = 90});
    EXPECT_EQ(verdicts_in(site.json({"judge", "--strict", "--nodes", "n[1-2]"})), "n1 healthy, n2 suspect");
    const Json risks = site.json({"risk", "show"})["nodes"];
    EXPECT_EQ(risks[0]["node"], "n2");
    EXPECT_NEAR(risks[0]["probability"].get<double>() / risks[1]["probability"].get<double>(), 3, 0.1);
    site(nightly("n[1-6]", {"--strict"}));
    EXPECT_FALSE(is_held("n2"));
}

TEST_F(Telemetry, ADoubtMakesItsBenchmarkDueUntilThatHasRun) {
    files.write("whole.yaml", "benchmarks: [{name: gpu-copy}, {name: gpu-gemm}, {name: gpu-burn}]");
    configure("plan: {random_share: 0}\n");
    const auto measure = [&](Duration ago) {
        std::string rows = "node,time,benchmark,value\n";
        for (int node = 1; node <= 6; ++node) {
            for (const char* benchmark : {"gpu-copy", "gpu-gemm", "gpu-burn"})
                rows += fmt::format("n{},{},{},100\n", node, format_time(now - ago), benchmark);
        }
        site({"import", files.write("results.csv", rows), "--set", "better=higher"});
    };
    const auto planned = [&] {
        return site.json({"plan", "--nodes", "n2", "--budget", "1s"})["nodes"].at(0)["benchmarks"].dump();
    };
    measure(5h);
    import("n2", {.ago = 1h, .gpu1_celsius = 90});
    EXPECT_EQ(planned(), R"(["gpu-burn"])");
    measure(10min);
    EXPECT_EQ(planned(), "[]");
    EXPECT_EQ(verdicts_in(site.json({"judge", "--nodes", "n2"})), "n2 suspect");
}

TEST_F(Telemetry, AFailureThatStandsHoldsItsNodeUntilTheGaugeClears) {
    site(nightly());
    import("n2", {.ago = 2h, .gpu1_xid = 79});
    import("n3", {.ago = 30h, .gpu1_xid = 79});
    EXPECT_EQ(site(nightly()).status, 1);
    EXPECT_TRUE(is_held("n2"));
    EXPECT_FALSE(is_held("n3"));
    site(nightly());
    EXPECT_TRUE(is_held("n2"));
    import("n2", {.gpu1_celsius = 90});
    site(nightly());
    EXPECT_FALSE(is_held("n2"));
}

TEST_F(Telemetry, AFallStandsBehindALaterXidForAsLongAsTheGpuIsFrozen) {
    std::string text = "time,node,metric,value,gpu\n";
    for (int hour = 0; hour < 200; ++hour) {
        text += fmt::format(
            "{0},n1.example,DCGM_FI_DEV_XID_ERRORS,{1},0\n{0},n1.example,DCGM_FI_DEV_POWER_USAGE,{2},0\n",
            format_time(now - (200 - hour) * 1h),
            hour < 5    ? 0
            : hour == 5 ? 79
                        : 45,
            50 + std::min(hour, 4));
    }
    site({"import", files.write("samples.csv", text)});
    site({"node", "rename", "n1.example", "n1"});
    EXPECT_EQ(verdicts_in(site.json({"judge"})), "n1 defective");
}

TEST_F(Telemetry, PruningKeepsWhatAJudgementReadsAndRenamingTakesItAlong) {
    site(nightly());
    for (int days = 0; days < 12; days += 2) import("n2", {.ago = days * 24h, .gpu1_celsius = 90});
    EXPECT_GE(site.json({"prune", "--delete", "--benchmark", "telemetry", "--apply"})["telemetry_days"],
              3 * 4);
    site({"node", "rename", "n2", "m2"});
    EXPECT_EQ(verdicts_in(site.json({"judge", "--nodes", "m2"})), "m2 suspect");
}

/// The times are those of the data set's Xid gauges.
TEST(RealTelemetry, WarnsOfTheHotGpusAndOfEachFallAndOfNothingElse) {
    struct Window {
        std::string file;
        std::string first_day;
        std::string trouble;  ///< The first sample that has any.
        std::string fall;
        std::string fallen;
    };
    const std::string all = "gpu0 gpu1 gpu2 gpu3";
    for (const Window& window : std::vector<Window>{
             {"ggpu129_2026-01-09", "2026-01-02", "2026-01-05T01:30", "2026-01-07T23:10", "gpu2 gpu3"},
             {"ggpu139_2025-03-21", "2025-03-14", "2025-03-19T09:10", "2025-03-19T09:10", all},
             {"ggpu142_2025-03-15", "2025-03-08", "2025-03-15T13:50", "2025-03-15T13:50", all},
             {"ggpu142_2025-07-03", "2025-06-26", "2025-07-01T12:00", "2025-07-01T12:00", all},
             {"ggpu143_2025-03-21", "2025-03-14", "2025-03-24", "", ""}}) {
        const auto path = public_data("telemetry/" + window.file + ".csv.gz");
        if (!path) GTEST_SKIP() << "the public telemetry is not here";
        const Operator fleetvet;
        ASSERT_EQ(fleetvet({"import", "--format", "telemetry", *path}).status, 0);
        const auto at = [&](Time time) {
            return Json::parse(fleetvet({"judge", "--json", "--at", format_time(time)}).out);
        };
        for (Time time = parse_time(window.trouble) - 1s; time > parse_time(window.first_day); time -= 5h)
            EXPECT_EQ(flagged_devices(at(time)), "") << window.file << ' ' << format_time(time);
        if (window.fall.empty()) continue;
        EXPECT_EQ(at(parse_time(window.fall))["nodes"][0]["verdict"], "defective") << window.file;
        EXPECT_EQ(flagged_devices(at(parse_time(window.fall))), window.fallen);
        if (window.trouble == window.fall) continue;
        const Json warned = at(parse_time("2026-01-05T12:00"));
        EXPECT_EQ(warned["nodes"][0]["verdict"], "suspect");
        EXPECT_EQ(flagged_devices(warned), "gpu2 gpu3");
    }
}

}  // namespace
}  // namespace fleetvet::testing
