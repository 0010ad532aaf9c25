#pragma once

// What a node's earlier results add to its latest: the three contrasts over several nights, and whether a
// fall has repeated.

#include <span>

#include "validator/model/history_model.hpp"

namespace fleetvet::validator {

/// Adds the faults that only several results show; confirms and dates the candidates that earlier results
/// show too; moves first falls that may pass to `dips`; and drops from `uncompared` what the past can vouch
/// for. `tracks` are the model's, of `series`.
void compare_with_history(const FleetIndex& fleet, std::span<const MetricState> states,
                          const HistoryModel& model, std::span<const DeviceSeries> series,
                          std::span<const Track> tracks, NodeEvidence& node);

}  // namespace fleetvet::validator
