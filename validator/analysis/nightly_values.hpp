#pragma once

#include <vector>

#include "core/stats/difference_in_differences.hpp"

namespace fleetvet::validator {

/// A node's value of one metric on each night: the mean of its devices, each with the median of that night's
/// results under the night's last version. `devices` hold their results oldest first, and none is empty.
///
/// It is always the mean of the same devices, or a slow one that went missing would look like a gain. Those
/// that miss a side or half of the nights are left out, and then the nights that lack any of the rest.
[[nodiscard]] UnitHistory nightly_values(std::vector<UnitHistory> devices);

}  // namespace fleetvet::validator
