#pragma once

// How much a GPU's counters may grow in a run, or reach in its life.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::health {

/// An entry of data/gpu-limits.yaml, which explains the fields.
struct GpuLimit {
    std::string metric;
    std::string what;
    bool lifetime = false;          ///< It is on the total, and not on the growth.
    bool since_boot = false;        ///< That total starts again with each boot.
    Outcome outcome = Outcome::ok;  ///< `ok` for a warning, or `failed`.
    double from = 0;
    std::optional<Duration> per;
    std::map<int, double> per_lane;  ///< By PCIe generation. It stands in for `from` where the link is known.
    FaultKind fault = FaultKind::other;
    Action action = Action::none;
};

/// Throws `Error` with file and line.
[[nodiscard]] std::vector<GpuLimit> load_gpu_limits(const std::filesystem::path& path);
[[nodiscard]] const std::vector<GpuLimit>& shipped_gpu_limits();

/// Makes each record that has reached a limit a warning or a failure.
void apply_limits(std::vector<Record>& records, Duration elapsed, const std::vector<GpuLimit>& limits);

/// A fabric that was still starting, a link that was waking or a brake that let go is no standing fault.
[[nodiscard]] bool can_pass(FaultKind fault);

/// The records of `gpu-health` from the readings before and after the load: the state afterwards, and each
/// counter's growth, held against its limits.
[[nodiscard]] std::vector<Record> gpu_health_between(
    std::vector<Record> before, std::vector<Record> after, Duration elapsed,
    const std::vector<GpuLimit>& limits = shipped_gpu_limits());

/// The same from one reading. It shows no rates, so its counters are context, named `NAME_since_reset`.
[[nodiscard]] std::vector<Record> gpu_health_of(std::vector<Record> reading,
                                                const std::vector<GpuLimit>& limits = shipped_gpu_limits());

}  // namespace fleetvet::health
