#pragma once

#include <vector>

#include "core/results/telemetry.hpp"
#include "history/results/results.hpp"

namespace fleetvet::fleet {

/// Thins the samples into those that are there, so that to store some again changes nothing. What `watch`
/// has taken has the source `watched_telemetry`. The counts are of samples.
history::Added store_telemetry(history::Store& store, NodeTelemetry telemetry);

/// The series that a judgement at `until` rests on, of the node and source of `of`. They may go on to the end
/// of that day.
[[nodiscard]] NodeTelemetry load_telemetry(history::Store& store, NodeTelemetry of, Time until);

/// What every node's series come to at `until`.
[[nodiscard]] std::vector<TelemetryRecord> reduce_stored_telemetry(history::Store& store, Time until);

}  // namespace fleetvet::fleet
