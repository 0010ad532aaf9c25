#pragma once

// When each node last ran each benchmark, without the results.

#include <map>
#include <string>

#include "core/base/time.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

struct LatestRun {
    Time time = unknown_time;
    bool unsupported = false;  ///< That was all that it reported.

    /// Never null, and valid until the store is next written to.
    const std::map<std::string, std::string>* versions = nullptr;
    const std::map<std::string, std::string>* parts = nullptr;
};

/// By benchmark.
using LatestRuns = std::map<std::string, LatestRun>;

/// Every node that has results. An attempt that measured nothing, being busy, broken or out of time, is no
/// run, and nor is one that is dated after `now`.
[[nodiscard]] std::map<std::string, LatestRuns> latest_runs(Store& store, Time now);

/// Whether the node has a result from `from` on, and before `until`.
[[nodiscard]] bool was_measured(Store& store, const std::string& node, Time from, Time until);

}  // namespace fleetvet::history
