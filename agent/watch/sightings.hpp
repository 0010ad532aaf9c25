#pragma once

// The failures and warnings that `watch` has seen. They wait on the node until a night takes them to the
// store.

#include <filesystem>
#include <functional>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// Room for several faults on each part of a large node. Beyond it the oldest go, warnings first.
inline constexpr std::size_t max_sightings = 128;

/// Each replaces the record of its part, metric and outcome, which keeps its first time and a count. `folder`
/// is the node's own, and the caller holds `lock_watch`. Throws `Error`.
void add_sightings(const std::filesystem::path& folder, const std::vector<Record>& records);

/// Gives `take` those of one monitor that are older than `reading`, which is a night's of that monitor, and
/// then forgets them. They are so never the node's latest word: one part's record must not stand for the
/// whole, or hold a node that is sound tonight. A warning is an `ok` record, which could settle a failure, so
/// it waits for a reading that is whole. Throws `Error`.
void hand_over_sightings(const std::filesystem::path& folder, const std::vector<Record>& reading,
                         const std::function<void(const std::vector<Record>&)>& take);

/// Whether a monitor's records have none about its hanging, breaking or being kept away.
[[nodiscard]] bool is_whole_reading(const std::vector<Record>& records, std::string_view monitor);

}  // namespace fleetvet::agent
