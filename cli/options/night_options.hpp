#pragma once

// What the commands that run nights have in common.

#include <optional>
#include <string>

#include "cli/options/launch_options.hpp"
#include "fleet/nightly/night_scan.hpp"

namespace fleetvet::cli {

struct NightOptions : LaunchOptions {
    AgentOptions agent;
    std::string fan_out;
    std::string window;
    std::string scan;

    /// Those of the launcher and the agent, and --fan-out, --window and --scan.
    void declare_night(Options& options);

    /// `campaign`, with its limits.
    [[nodiscard]] fleet::RunSpec night_campaign(const Config& config, const fleet::EngineSettings& engines,
                                                const fleet::Launcher& launcher) const;

    /// Equal for commands that ask for the same work.
    [[nodiscard]] std::string signature_of(const fleet::RunSpec& work) const;

    [[nodiscard]] const std::string& scan_mode(const Config& config) const {
        return scan.empty() ? config.scan.nightly : scan;
    }

    /// Unasked, only a night of the whole suite scans.
    [[nodiscard]] std::optional<fleet::NightScan> night_scan(const Config& config, const fleet::RunSpec& work,
                                                             bool is_on_budget = false) const;
};

/// "5 of 8 nodes measured, 2 running, 1 waiting".
[[nodiscard]] std::string progress_text(const fleet::NightProgress& progress);

/// Shows the rounds of `job` on the status line.
void show_rounds(fleet::ScanJob& job);

}  // namespace fleetvet::cli
