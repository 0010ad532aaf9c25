#pragma once

// The output of iblinkinfo and ibqueryerrors, which docs/reference/fabric.md describes. One file may hold
// both.

#include <string>
#include <string_view>

#include "formats/results/import_options.hpp"

namespace fleetvet::formats {

[[nodiscard]] bool looks_like_iblinkinfo(std::string_view text);
[[nodiscard]] bool looks_like_ibqueryerrors(std::string_view text);

/// Gives one survey and no snapshots. Neither tool prints a time, so it has only that of `options`.
[[nodiscard]] Reading read_fabric_survey(std::string_view text, const std::string& file,
                                         const ImportOptions& options);

}  // namespace fleetvet::formats
