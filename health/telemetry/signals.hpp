#pragma once

// What the series of dcgm-exporter and node_exporter mean.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/time.hpp"
#include "core/results/fault.hpp"

namespace fleetvet::health {

/// An entry of data/telemetry.yaml, which explains the fields.
struct Signal {
    enum class Of { gpu, port, controller, node };
    enum class Kind { gauge, counter, state };

    std::string name;
    std::vector<std::string> series;
    Of of = Of::gpu;
    Kind kind = Kind::gauge;
    std::string means;
    double max = 1e14;
    double scale = 1;
    double warn = 0;  ///< 0 if it has no limit.
    Duration per{};
    bool fails = false;
    FaultKind fault = FaultKind::other;
    Action action = Action::none;
    std::vector<std::string> retest;
};

/// By name.
using SignalTable = std::map<std::string, Signal, std::less<>>;

/// Throws `Error` with file and line.
[[nodiscard]] SignalTable load_signals(const std::filesystem::path& path);
[[nodiscard]] const SignalTable& shipped_signals();

/// Null if the shipped table has none of that name.
[[nodiscard]] const Signal* find_signal(std::string_view name);

}  // namespace fleetvet::health
