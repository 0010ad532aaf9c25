#pragma once

// Samples that were taken while the node did its own work. They are kept apart from results, so that none
// can vouch for a node. docs/how-it-works/telemetry.md says how they are judged.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::inline core {

/// Where samples come from. Their findings have this as their benchmark.
inline constexpr std::string_view imported_telemetry = "telemetry";
inline constexpr std::string_view watched_telemetry = "watch";

[[nodiscard]] inline bool is_telemetry(std::string_view benchmark) {
    return benchmark == imported_telemetry || benchmark == watched_telemetry;
}

struct Point {
    Time time = unknown_time;
    double value = 0;
    bool operator==(const Point&) const = default;
};

struct TimeSeries {
    std::string signal;         ///< One of data/telemetry.yaml.
    std::string device;         ///< "gpu3", "mlx5_0"; empty for the node.
    std::string part;           ///< The GPU's UUID, if known.
    std::string model;          ///< Its product name, if known.
    std::vector<Point> points;  ///< Oldest first.
    bool operator==(const TimeSeries&) const = default;
};

struct NodeTelemetry {
    std::string node;
    std::string source{imported_telemetry};
    std::vector<TimeSeries> series;
};

/// What a window of samples comes to, for one device. The record is dated by the node's latest sample.
struct TelemetryRecord {
    Record record;
    Time since = unknown_time;  ///< The first sample known to show its fault.
    Time seen = unknown_time;   ///< The last that tells anything new of it.

    /// Healthy devices differ by less, in the record's unit. 0 for what is not a matter of degree.
    double min_difference = 0;
    std::vector<std::string> retest_with;  ///< See `Finding::retest_with`. The best first.
};

/// Compact bytes, with times in whole seconds and values in tenths. docs/reference/formats.md has the layout.
[[nodiscard]] std::string encode_series(std::span<const TimeSeries> series);

/// Throws `Error` for bytes that `encode_series` did not give.
[[nodiscard]] std::vector<TimeSeries> decode_series(std::string_view bytes);

}  // namespace fleetvet::inline core
