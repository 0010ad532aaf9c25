#pragma once

// A network scan of real nodes, through a launcher.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/network/scan.hpp"
#include "core/results/snapshot.hpp"
#include "fleet/controller/controller.hpp"
#include "fleet/settings.hpp"

namespace fleetvet::fleet {

struct ScanJob {
    ScanMode mode = ScanMode::quick;
    agent::SuiteEntry benchmark;  ///< See `scan_benchmark`.
    ScanSettings settings;
    std::size_t max_at_once = SIZE_MAX;              ///< A round of more nodes is run in parts.
    std::function<void(std::string_view)> on_round;  ///< Gets a line of progress; may be empty.

    bool as_one_group = false;  ///< A scan of groups then begins with all hosts in one, and not by racks.

    /// For a scan with little time: how long a node may take to answer, beyond its benchmark's timeout. One
    /// that takes longer is left out from then on, and a probe is stopped at a few times the usual length.
    std::optional<Duration> patience;
};

/// The benchmark that `settings` names, or else the usual one for the mode, with a scan's parameters. It
/// is built in, or a command of `suite`. Throws `Error` for one that does not run across nodes.
[[nodiscard]] agent::SuiteEntry scan_benchmark(ScanMode mode, const ScanSettings& settings,
                                               const agent::Suite& suite);

struct ScanResult {
    Scan scan;
    std::vector<Snapshot> health;  ///< Each node's ports, from the round in which they did worst.
    std::map<std::string, std::vector<std::string>> warnings;  ///< Each with the nodes that it is about.
    std::map<std::string, std::string> lost;  ///< The nodes that ran out of the job's `patience`, and how.
};

/// A scan that has its hosts and nothing else, with a warning about any that `topology` lacks.
[[nodiscard]] ScanResult blank_scan(const std::vector<std::string>& nodes, const Topology& topology);

/// Scans `campaign.nodes`, whose suite plays no part. Those that cannot be had are in the scan too, with
/// their trouble. The caller holds an `InterruptGuard` and the store's controller lock.
[[nodiscard]] ScanResult run_scan(history::Store& store, Launcher& launcher, const RunSpec& run_spec,
                                  const ScanJob& job, const JudgeOptions& assessment);

void store_scan(history::Store& store, const ScanResult& result);

/// From this scan alone: what it is blamed on, and whatever is wrong with the nodes' ports.
[[nodiscard]] Judgement judge_scan(const ScanResult& result, const JudgementSettings& settings);

}  // namespace fleetvet::fleet
