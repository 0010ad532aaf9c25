#pragma once

// The steps that were made to mend held nodes.

#include <map>
#include <string>
#include <vector>

#include "core/planning/repair.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Adds the step and sets its id, or updates it if it has one. It replaces a deferred step of its node.
void save_repair(Store& store, Repair& step);

/// The steps of the holds that stand, those that have not ended, and those begun from `since` on. Oldest
/// first.
[[nodiscard]] std::vector<Repair> repairs(Store& store, Time since = Time::max());

/// By node, each GPU that has been reset to clear its Xids, as of its last such reset.
[[nodiscard]] std::map<std::string, std::vector<RepairTarget>> reset_gpus(Store& store);

}  // namespace fleetvet::history
