#pragma once

// A node's recent samples, arranged by device for the rules that reduce them.

#include <cmath>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/results/telemetry.hpp"

namespace fleetvet::health {

/// A doubt rests on samples no older than this.
inline constexpr std::chrono::hours telemetry_window{48};

/// The series of the part that was last in one place. It points into a `NodeTelemetry`.
struct DeviceWindow {
    std::string name;
    std::string part;
    std::string model;
    bool is_gpu = false;
    std::map<std::string_view, std::span<const Point>> signals;  ///< None is empty.

    /// Empty if it has no such series.
    [[nodiscard]] std::span<const Point> operator[](std::string_view signal) const;

    /// A record of this device with one value, and nothing wrong.
    [[nodiscard]] TelemetryRecord record(std::string metric, double value, std::string unit, Time seen) const;
};

struct NodeWindow {
    /// Takes the samples up to `until`.
    NodeWindow(const NodeTelemetry& telemetry, Time until);

    std::map<std::string, DeviceWindow, NaturalLess> devices;
    Time latest = unknown_time;
    std::vector<Time> boots;  ///< Oldest first.

    [[nodiscard]] bool booted_between(Time from, Time to) const;
};

/// Under MIG there is no utilisation, and power must tell. Either may be NaN.
[[nodiscard]] inline bool is_working(double utilization, double watts) {
    return std::isnan(utilization) ? watts >= 100 : utilization >= 10;
}

/// Those after `time`.
[[nodiscard]] std::span<const Point> points_after(std::span<const Point> points, Time time);

/// Makes it a warning.
void warn_of(TelemetryRecord& reduced, FaultKind fault, Action action, std::string detail,
             std::vector<std::string> retest_with);

}  // namespace fleetvet::health
