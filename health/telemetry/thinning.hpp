#pragma once

// Which samples are worth keeping.

#include <vector>

#include "core/results/telemetry.hpp"

namespace fleetvet::health {

/// A gauge keeps its first sample in each such period of the clock.
inline constexpr std::chrono::minutes gauge_period{5};

/// A counter or a state keeps its first sample in each such period, and those that show what happened.
inline constexpr std::chrono::minutes quiet_period{30};

/// Adds `more` to the series of the same signal, device and part, and thins them. The points may be in any
/// order. Of two at one time, as from series whose other labels were dropped, the higher counts. Every series
/// keeps its latest point, a state both sides of each change, and a counter both sides of each reset and its
/// first rise in each period. The result is in order of device and signal.
void merge_telemetry(std::vector<TimeSeries>& into, std::vector<TimeSeries> more);

}  // namespace fleetvet::health
