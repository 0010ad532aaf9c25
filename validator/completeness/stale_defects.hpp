#pragma once

#include <span>
#include <vector>

#include "validator/detect/presence.hpp"
#include "validator/model/cohort_trend.hpp"

namespace fleetvet::validator {

/// The node's stale results that were defects of speed, in benchmarks that are still run and that it has no
/// fresh result of. Each is held against its cohort as that is now or was then, whichever is lower.
[[nodiscard]] std::vector<Finding> stale_defects(const FleetIndex& fleet,
                                                 const BenchmarkPresence& benchmark_presence,
                                                 std::uint32_t node, const Criteria& criteria,
                                                 std::span<const MetricState> states,
                                                 std::span<const CohortTrend> timelines);

}  // namespace fleetvet::validator
