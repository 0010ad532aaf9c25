#pragma once

#include <functional>
#include <set>
#include <string>

#include "core/results/snapshot.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Calls `visit` with the whole fleet's snapshots, oldest first and without their steps: the newest of each
/// track as of `from`, and then all up to `until`. Those with no time are left out.
void sweep_snapshots(Store& store, Time from, Time until, const std::function<void(const Snapshot&)>& visit);

/// How many medians the snapshots after `from` and up to `until` hold. It reads none of them.
[[nodiscard]] std::size_t count_medians(Store& store, Time from, Time until);

/// That of the snapshot that was stored last; 0 if there is none.
[[nodiscard]] std::int64_t last_sequence(Store& store);

/// Calls `visit` with each snapshot of `nodes` that was stored after the one with `sequence`, whatever its
/// time, in the order of storing. Only those that tell of trouble have their steps and remarks.
void sweep_stored_after(Store& store, std::int64_t sequence, const std::set<std::string>& nodes,
                        const std::function<void(const Snapshot&)>& visit);

}  // namespace fleetvet::history
