#pragma once

// The order of a scan: its schedule, then retests until blame is settled. Nothing here touches a node, so
// a simulated fabric takes the same course as a real one.

#include <functional>
#include <vector>

#include "core/network/scan.hpp"
#include "core/verdicts/validator_options.hpp"

namespace fleetvet::fleet {

/// Runs one round's probes at once and appends them to the scan, with their round and readings.
/// Returns false to end the scan.
using RoundRunner = std::function<bool(std::vector<Probe> probes)>;

/// `scan` has its mode and hosts. With `has_loopback`, the hosts whose links are blamed finally test their
/// cards alone, beside a few good ones. See `ScanJob` for `as_one_group`.
void conduct_scan(Scan& scan, const JudgementSettings& settings, bool has_loopback, const RoundRunner& run,
                  bool as_one_group = false);

}  // namespace fleetvet::fleet
