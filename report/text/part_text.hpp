#pragma once

#include <string>

#include "report/json.hpp"
#include "report/text/terminal.hpp"
#include "validator/analysis/part_history.hpp"

namespace fleetvet::report {

/// "GPU-5fd4…, serial 1650124031592, NVIDIA H100 80GB HBM3".
[[nodiscard]] std::string part_title(const validator::PartHistory& part);

/// A sentence each for its marks, where it is, and its swaps.
[[nodiscard]] std::vector<std::string> summary_of(const validator::PartHistory& part);

/// A row for each place, after a heading.
[[nodiscard]] std::vector<std::vector<std::string>> table_of_places(const validator::PartHistory& part);

[[nodiscard]] std::string format_history(const validator::PartHistory& part, const TextStyle& style);
[[nodiscard]] JsonText to_json(const validator::PartHistory& part);

}  // namespace fleetvet::report
