#pragma once

// Telemetry in the store: one block for each device, source and day.

#include <functional>
#include <string>
#include <vector>

#include "core/results/telemetry.hpp"
#include "history/results/results.hpp"

namespace fleetvet::history {

/// A judgement reads so many of each device's blocks, which span over 48 hours.
inline constexpr int recent_telemetry_days = 3;

using TelemetryMerger = std::function<void(std::vector<TimeSeries>& into, std::vector<TimeSeries> more)>;

/// Merges the samples, which may be in any order, into the blocks of their days. They count as known where
/// that changes nothing in their block.
Added add_telemetry(Store& store, NodeTelemetry telemetry, const TelemetryMerger& merge);

/// Each node and source that has any, with no series, in order of node.
[[nodiscard]] std::vector<NodeTelemetry> telemetry_sources(Store& store);

/// For `decode_series`: each device's latest blocks up to that of the day of `until`. So a device that has
/// fallen silent is still among them.
[[nodiscard]] std::vector<std::string> recent_telemetry(Store& store, const NodeTelemetry& of, Time until,
                                                        int days = recent_telemetry_days);

}  // namespace fleetvet::history
