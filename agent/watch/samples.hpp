#pragma once

// The gauges and counters that `watch` has read. They reach the store as telemetry, which vouches for
// nothing.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// Enough for a weekend with no night. Older samples are dropped.
inline constexpr std::chrono::days samples_kept{4};

/// Keeps those of `readings` that data/telemetry.yaml knows as gauges or counters, and the time of the boot
/// of the node at `root`. It does so once in each `gauge_period`, since the rest would be thinned out.
/// `folder` is the node's own, and the caller holds `lock_watch`. Throws `Error`.
void add_samples(const std::filesystem::path& folder, const std::filesystem::path& root, Time now,
                 const std::vector<Record>& readings);

/// Gives `take` those that wait, as `encode_series` gives them, and then forgets them. Throws `Error`.
void hand_over_samples(const std::filesystem::path& folder,
                       const std::function<void(const std::string&)>& take);

}  // namespace fleetvet::agent
