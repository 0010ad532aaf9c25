#pragma once

#include <optional>
#include <string>

#include "fleet/analysis/fleet_view.hpp"
#include "validator/analysis/part_history.hpp"

namespace fleetvet::fleet {

/// The id of the part that has `name` for its UUID or serial; nothing if the store knows none. Throws `Error`
/// if that fits several.
[[nodiscard]] std::optional<std::string> find_part(history::Store& store, const std::string& name,
                                                   Time until);

/// The last moment before the part was seen elsewhere, or another in its slot; `until` if neither was.
[[nodiscard]] Time end_of_place(const validator::PartHistory& history, std::size_t place, Time until);

/// As the store was at `assessment.until`. The id names one part. Call it inside a read `Transaction`.
[[nodiscard]] validator::PartHistory tell_part(history::Store& store, const std::string& device_id,
                                               const JudgeOptions& assessment);

}  // namespace fleetvet::fleet
