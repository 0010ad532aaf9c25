#pragma once

// What telemetry adds to a judgement. docs/how-it-works/telemetry.md gives the rules.

#include <vector>

#include "core/results/telemetry.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Judges the records as a fleet of their own, and keeps only what speaks against a node: a hard failure is
/// defective, and anything else suspect. Every node that has records is listed. `results` gives the cohorts,
/// the rules, and the readings of health that are newer than a finding.
[[nodiscard]] Judgement judge_telemetry(std::vector<TelemetryRecord> records, const FleetIndex& results);

/// A node that `judgement` lacks is inconclusive at best.
void add_telemetry_verdicts(Judgement& judgement, const Judgement& of_telemetry);

}  // namespace fleetvet::validator
