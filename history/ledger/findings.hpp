#pragma once

// What the nights found on nodes.

#include <string>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// The node's suspect and defective findings that are about results from `since` to `until`. Oldest first.
[[nodiscard]] std::vector<Finding> bad_findings_of(Store& store, const std::string& node, Time since,
                                                   Time until);

}  // namespace fleetvet::history
