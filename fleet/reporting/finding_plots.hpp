#pragma once

// Which series show a finding of telemetry.

#include <vector>

#include "core/verdicts/verdict.hpp"
#include "report/html/telemetry_json.hpp"

namespace fleetvet::fleet {

/// The signal that was judged, and one that explains it, as they were known at `until`.
[[nodiscard]] std::vector<report::SignalPlot> plots_of(const Finding& finding, const NodeTelemetry& telemetry,
                                                       Time until);

}  // namespace fleetvet::fleet
