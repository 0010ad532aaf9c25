#pragma once

// From a node's samples to a few records that do not depend on the job. docs/how-it-works/telemetry.md gives
// the rules.

#include <vector>

#include "core/results/telemetry.hpp"
#include "health/telemetry/window.hpp"

namespace fleetvet::health {

/// What was known at `until`; nothing if there is no sample by then. The series are as `merge_telemetry`
/// leaves them. The cohort is the GPUs' model and number.
[[nodiscard]] std::vector<TelemetryRecord> reduce_telemetry(const NodeTelemetry& telemetry, Time until);

/// Whether a GPU has not answered for a day, with an Xid from before these samples. A graver one may lie
/// behind it.
[[nodiscard]] bool needs_longer_past(const NodeTelemetry& telemetry, Time until);

/// Temperature at equal power, clock under load, and the share of time throttled.
void add_load_records(const NodeWindow& node, std::vector<TelemetryRecord>& records);

/// Xids, states that fail, and GPUs that have stopped reporting.
void add_failure_records(const NodeWindow& node, std::vector<TelemetryRecord>& records);

/// The growth of error counters, and links that have gone down or slowed.
void add_error_records(const NodeWindow& node, std::vector<TelemetryRecord>& records);

}  // namespace fleetvet::health
