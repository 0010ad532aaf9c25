// Synthetic captures with one line changed. recordings_test.cpp has the real ones.

#include <gmock/gmock.h>

#include "platform/files.hpp"
#include "platform/host.hpp"
#include "platform/regex.hpp"
#include "tests/health/troubles.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string seed_capture(const char* form = "text") {
    return platform::read_file(source_folder() / "tests/fuzz/inputs/nvidia-smi" /
                               fmt::format("seed-{}", form));
}

/// `line` is a label and its value, as a regular expression.
std::string capture_with(const std::string& line, const std::string& value,
                         const std::string& text = seed_capture()) {
    const std::size_t colon = line.find(':');
    const platform::Regex pattern(
        fmt::format("(?m)^( *{} *: ){}$", line.substr(0, colon), line.substr(colon + 2)));
    EXPECT_TRUE(pattern.is_in(text)) << line;
    return pattern.replace_all(text, ("\\1" + value).c_str());
}

TEST(NvidiaSmi, ASoundCaptureNamesItsBoardAndKeepsOldErrorsAsContext) {
    const std::vector<Record> records = imported(seed_capture());
    EXPECT_THAT(troubles_in(records), IsEmpty());
    const Record& board = *std::ranges::find(records, "power_limit", &Record::metric);
    EXPECT_EQ(
        fmt::format("{} {} {} {} {} {} {}", board.device, board.device_id, board.serial,
                    board.versions.at("vbios"), board.values.at(0), board.cohort, format_time(board.time)),
        "gpu0 GPU-1111 1234 96.00 700 1x-synthetic-gpu 2026-03-02T10:00:00Z");
    EXPECT_EQ(std::ranges::find(records, "pcie_replays_since_reset", &Record::metric)->better,
              Better::unknown);
}

TEST(NvidiaSmi, TheModesInForceAreAmongTheVersions) {
    const std::string modes =
        "    Persistence Mode : Enabled\n    ECC Mode\n        Current : Disabled\n"
        "        Pending : Enabled\n";
    std::string capture = seed_capture();
    const auto versions_in = [](const std::string& text) {
        const std::vector<Record> records = imported(text);
        return std::ranges::find(records, "power_limit", &Record::metric)->versions;
    };
    EXPECT_FALSE(versions_in(capture).contains("ecc"));
    capture.insert(capture.find("    ECC Errors"), modes);
    EXPECT_EQ(versions_in(capture).at("ecc"), "disabled");
    EXPECT_EQ(versions_in(capture).at("persistence"), "enabled");
}

TEST(NvidiaSmi, EachFaultHasItsKindAndAction) {
    const std::vector<std::array<const char*, 3>> cases{
        {"SRAM Threshold Exceeded: No", "Yes", "failed gpu0 sram_threshold_exceeded memory replace-part"},
        {"Uncorrectable Error: 3", "600", "failed gpu0 remapped_rows_uncorrectable memory replace-part"},
        {"Correctable Error: 0", "11", "ok gpu0 remapped_rows_correctable memory run-diagnostics"},
        {"Channel Repair Pending: No", "Yes", "failed gpu0 repair_pending memory reset-gpu"},
        {"TPC Repair Pending: No", "Yes", "failed gpu0 repair_pending memory reset-gpu"},
        {"Unrepairable Memory: No", "Yes", "failed gpu0 unrepairable_memory memory replace-part"},
        {"Pending: No", "Yes", "failed gpu0 remap_pending memory reset-gpu"},
        {"Remapping Failure Occurred: No", "Yes", "failed gpu0 remap_failed memory replace-part"},
        {"SRAM Uncorrectable Parity: 0", "1", "failed gpu0 ecc_uncorrected memory reset-gpu"},
        {"HW Power Brake Slowdown: Not Active", "Active", "failed gpu0 power_brake power check-power"},
        {"HW Thermal Slowdown: Not Active", "Active", "failed gpu0 thermal_slowdown thermal check-cooling"},
        {"SW Thermal Slowdown: Not Active", "Active", "ok gpu0 thermal_slowdown thermal check-cooling"},
        {"HW Slowdown: Not Active", "Active", "ok gpu0 hw_slowdown power check-power"},
        {"Current: 16x", "4x", "ok gpu0 pcie_width link reseat"},
        {"Current: 5", "1", "failed gpu0 pcie_generation link reseat"},
        {"State: Completed", "In Progress", "failed gpu0 fabric_fault setup restart-fabric"},
        {"Status: Success", "Unknown Error", "failed gpu0 fabric_fault setup restart-fabric"},
        {"Summary: Healthy", "Unhealthy", "failed gpu0 fabric_fault link restart-fabric"},
        {"Bandwidth: Full", "Degraded", "failed gpu0 fabric_fault link restart-fabric"},
        {"GPU Recovery Action: None", "Reboot", "failed gpu0 recovery_pending other reboot"},
        {"GPU Recovery Action: None", "Recover IMEX Domain", "ok gpu0 recovery_pending setup restart-fabric"},
        {"SM: 1980 MHz", "GPU is lost", "failed gpu0  lost reboot"},
        {"Pending: No", "Unknown Error", "error gpu0 remap_pending  "},
    };
    for (const auto& [line, value, trouble] : cases)
        EXPECT_THAT(troubles_in(imported(capture_with(line, value))), ElementsAre(trouble)) << line;
    EXPECT_THAT(troubles_in(imported(seed_capture() + "WARNING: infoROM is corrupted at gpu 0000:3B:00.0\n")),
                ElementsAre("failed gpu0 inforom_corrupt firmware replace-part"));
}

TEST(NvidiaSmi, ALinkThatSavesPowerOrMeetsAnOlderHostIsNoFault) {
    const std::string lowered = capture_with("Current: 5", "1");
    for (const std::string& text : {capture_with("Performance State: P0", "P8", lowered),
                                    capture_with("Product Name: .*", "NVIDIA GeForce RTX 4090", lowered),
                                    capture_with("Current: 5", "3"), capture_with("Current: 16x", "8x")}) {
        EXPECT_THAT(troubles_in(imported(text)), IsEmpty());
    }
}

TEST(NvidiaSmi, ReadsTheTagsOfOlderDrivers) {
    const auto with = [](const std::string& old, const char* text) {
        return troubles_in(imported(platform::Regex(old).replace_all(seed_capture("xml"), text)));
    };
    EXPECT_THAT(troubles_in(imported(seed_capture("xml"))), IsEmpty());
    EXPECT_THAT(with("<total>0", "<total>2"), ElementsAre("failed gpu0 ecc_uncorrected memory reset-gpu"));
    EXPECT_THAT(with("count>3", "count>62"), ElementsAre("failed gpu0 retired_pages memory replace-part"));
    EXPECT_THAT(with("blacklist>No", "blacklist>Yes"),
                ElementsAre("failed gpu0 remap_pending memory reset-gpu"));
    EXPECT_THAT(with("Not Active", "Active"), ElementsAre("failed gpu0 power_brake power check-power"));
}

TEST(NvidiaSmi, TwoCapturesInAFileGiveRates) {
    const std::string later = capture_with("Timestamp: .*", "Mon Mar  2 10:01:00 2026",
                                           capture_with("Replays Since Reset: 174", "274"));
    EXPECT_THAT(troubles_in(imported(seed_capture() + later)),
                ElementsAre("ok gpu0 pcie_replays link reseat"));
    EXPECT_THAT(
        error_of([&] { (void)imported(seed_capture() + capture_with("GPU UUID: .*", "GPU-9", later)); }),
        HasSubstr("different GPUs"));
}

TEST(NvidiaSmi, AFailureInAnyCaptureOfAFileStandsUnlessItIsOfAKindThatPasses) {
    const std::string sound = seed_capture();
    const std::string later = capture_with("Timestamp: .*", "Mon Mar  2 10:01:00 2026");
    const std::string failing = capture_with("SRAM Uncorrectable Parity: 0", "1");
    for (const std::string& file : {sound + failing + later, failing + sound}) {
        EXPECT_THAT(troubles_in(imported(file)), ElementsAre("failed gpu0 ecc_uncorrected memory reset-gpu"));
    }
    EXPECT_THAT(troubles_in(imported(sound + capture_with("State: Completed", "In Progress") + later)),
                IsEmpty());
}

TEST(NvidiaSmi, ACaptureIsNeverDatedAhead) {
    const Time dated = imported(capture_with("Timestamp: .*", "Fri Mar  2 10:00:00 2096")).at(0).time;
    EXPECT_LE(dated, platform::current_time());
}

TEST(NvidiaSmi, ALostGpuKeepsItsPlace) {
    const std::string lost =
        "Unable to determine the device handle for GPU 0000:05:00.0: GPU is lost.  Reboot\n";
    const std::vector<Record> records = imported(lost + capture_with("Attached GPUs: 1", "2"));
    EXPECT_THAT(troubles_in(records), ElementsAre("failed gpu0  lost reboot"));
    EXPECT_EQ(std::ranges::find(records, "power_limit", &Record::metric)->device, "gpu1");
    EXPECT_THAT(troubles_in(imported(lost)), ElementsAre("failed   lost reboot"));
}

TEST(NvidiaSmi, ACaptureCutAnywhereIsRefused) {
    for (const auto& [form, last] : {std::pair{"text", "Processes"}, {"xml", "</nvidia_smi_log"}}) {
        const std::string whole = seed_capture(form);
        for (std::size_t size = 1; size < whole.find(last); size += 7)
            EXPECT_NE(error_of([&] { (void)imported(whole.substr(0, size)); }), "no error") << form << size;
    }
    EXPECT_THAT(error_of([] { (void)imported(capture_with("Attached GPUs: 1", "8")); }), HasSubstr("1 of 8"));
}

}  // namespace
}  // namespace fleetvet::testing
