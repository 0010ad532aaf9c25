// DCGM's diagnostic, as JSON and as a table.

#include "tests/formats/tools/tool_logs.hpp"
#include "tests/formats/tools/tool_results.hpp"

namespace fleetvet::testing {
namespace {

TEST(Dcgm, EachGpuHasItsResultItsFiguresAndItsSerial) {
    const Results results(dcgm_json);
    EXPECT_EQ(results("pcie", "gpu1"), 0);
    EXPECT_EQ(results("pcie_gpu_to_host_bandwidth", "gpu0"), 24.5);
    for (const Record& r : results.records) {
        EXPECT_EQ(r.serial, r.device == "gpu1" ? "7001" : "");
        EXPECT_EQ(r.device_id, r.serial);
    }
}

TEST(Dcgm, EarlierLayoutsListGpusAndOnlyPassAndWarnAreOk) {
    const Results results(R"(noise
{"DCGM GPU Diagnostic": {"test_categories": [{"tests": [null,
 {"name": "GPU Memory", "results": [{"gpu_ids": "0,2", "status": "FAIL", "warnings": "bad cell"}, {"gpu_ids": 1, "status": "PASS"}]},
 {"name": "Blacklist", "results": [{"status": "Warn"}]}, {"name": "EUD", "results": [{"gpu_id": "0", "status": "Skip"}]},
 {"name": "Power", "results": [{"status": "Not Run"}]}]}]}})");
    EXPECT_EQ(results.faults(), "failed memory gpu0;failed memory gpu2;error power;");
    EXPECT_EQ(results("denylist"), 1);
    EXPECT_EQ(results.count(Outcome::unsupported), 1U);
}

TEST(Dcgm, WhatBelongsToNoGpuIsNotLost) {
    EXPECT_EQ(Results(with(dcgm_json, R"({"status": "Pass"})", R"({"status": "Fail"})")).faults(),
              "failed pcie;");
    EXPECT_EQ(Results(R"({"DCGM Diagnostic": {"runtime_error": "no host engine"}})").faults(), "error;");
    EXPECT_EQ(Results(R"({"DCGM Diagnostic": {}})").faults(), "error;");
}

const Record& bad_one(const Results& results) {
    return *std::ranges::find_if(results.records, [](const Record& r) { return r.outcome != Outcome::ok; });
}

std::string with_gpu1(const std::string& result) {
    return with(dcgm_json, R"(1, "status": "Pass")", "1, " + result);
}

TEST(Dcgm, APassWithAnErrorIsNoneUnlessItIsOnlyToBeMonitored) {
    const auto passed = [](int severity) {
        return Results(with_gpu1(
            fmt::format(R"("status": "Pass", "warnings": [{{"error_severity": {}, "warning": "no memory"}}])",
                        severity)));
    };
    EXPECT_EQ(passed(4).faults(), "error pcie gpu1;");
    EXPECT_EQ(passed(1)("pcie", "gpu1"), 1);
    EXPECT_EQ(
        Results(with(dcgm_json, R"({"status": "Pass"})", R"({"status": "Pass", "warnings": "no memory"})"))
            .faults(),
        "error pcie;");
}

TEST(Dcgm, AGpuWhoseTestsWereAllSkippedIsNotTested) {
    EXPECT_EQ(Results(with_gpu1(R"("status": "Skip")")).faults(), "error  gpu1;");
    const std::string skipped = "| eud | Skip - All |\n| memory ";
    EXPECT_EQ(Results(with(dcgm_table, "| memory ", skipped)).faults(), "");
}

TEST(Dcgm, AWrongSettingIsNoFaultOfTheHardware) {
    const auto kind = [](const std::string& text) { return bad_one(Results(text)).fault; };
    EXPECT_EQ(kind(with_gpu1(R"("status": "Fail", "warnings": [{"error_severity": 5}])")), FaultKind::setup);
    EXPECT_EQ(
        kind(with_gpu1(R"("status": "Fail", "warnings": [{"error_severity": 2}, {"error_severity": 5}])")),
        FaultKind::other);
    EXPECT_EQ(kind(with(dcgm_table, "GPU1: Pass       |\n",
                        "GPU1: Fail |\n| Warning: GPU1 | Persistence Mode: off |\n")),
              FaultKind::setup);
    EXPECT_EQ(kind(with(dcgm_table, "GPU1: Pass       |\n",
                        "GPU1: Fail |\n| Warning: GPU1 | Persistence Mode: off |\n"
                        "| Warning: GPU1 | Page Retirement/Row Remap: failed |\n")),
              FaultKind::other);
}

TEST(Dcgm, AStoppedFabricManagerIsNoSettingAndABusyGpuNoFault) {
    const auto failing = [](std::string_view message) {
        return Results(with_gpu1(fmt::format(R"("status": "Fail", "warnings": "{}")", message)));
    };
    EXPECT_EQ(bad_one(failing("cuInit: 'system not yet initialized'")).action, Action::restart_fabric);
    EXPECT_EQ(failing("device(s) is/are busy or unavailable").faults(), "error pcie gpu1;");
}

TEST(Dcgm, AllInATableIsEachGpuAndTheSummaryOfTheirRowsIsNoFurtherFailure) {
    const Results all(with(dcgm_table, "| memory ",
                           "| GPU Device IDs Detected | 2330,2330 |\n| Stress | Pass - All |\n| memory "));
    EXPECT_EQ(all("stress", "gpu1"), 0);
    EXPECT_EQ(all("stress"), -1);
    EXPECT_EQ(Results(with(dcgm_table, "| memory ",
                           "| pcie | Fail |\n|  | GPU0: Fail |\n| Warning: GPU0 | replays |\n| memory "))
                  .faults(),
              "failed pcie gpu0;");
}

TEST(Dcgm, ATableGivesWhatItsJsonWould) {
    const Results results(with(dcgm_table, "| memory ", R"(| Targeted Power | Pass - GPUs: 0, 2 |
|            | Fail - GPU: 1    |
| Warning    | GPU 1 Max power  |
|            |  is too lo  |
|            | w                |
| Info       | GPU 2 is fine    |
| memory )"));
    EXPECT_EQ(results.faults(), "failed targeted_power gpu1;");
    EXPECT_EQ(bad_one(results).detail, "DCGM says 'Fail': GPU 1 Max power is too low");
    EXPECT_EQ(results("targeted_power", "gpu2"), 0);
    EXPECT_EQ(results("memory", "gpu1"), 0);
    EXPECT_EQ(results("memory"), -1);
    EXPECT_EQ(results.records[0].versions.at("dcgm"), "4.1.0");
    EXPECT_EQ(Results(with(dcgm_table, "memory     | Pass", "memory     | Fail")).faults(), "failed memory;");
}

TEST(Dcgm, OnlyItsPhrasesForWrongDataAreAWrongResult) {
    const auto kind_of = [](const char* warning) {
        return Results(with_gpu1(fmt::format(R"("status": "Fail", "warnings": "{}")", warning))).fault_kind();
    };
    EXPECT_EQ(kind_of("Bandwidth of GPU 1 is too low. Verify that your minimum is appropriate"),
              FaultKind::other);
    for (const char* warning : {"Found 3 faulty memory elements", "Found 3 NaN-value memory elements",
                                "A memory mismatch was detected", "Detected a miscompare failure"})
        EXPECT_EQ(kind_of(warning), FaultKind::corruption) << warning;
}

}  // namespace
}  // namespace fleetvet::testing
