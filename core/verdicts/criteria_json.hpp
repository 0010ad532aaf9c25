#pragma once

#include <string>
#include <string_view>

#include "core/verdicts/criteria.hpp"

namespace fleetvet::inline core {

/// One JSON object on one line, as docs/reference/formats.md describes. It reads back exactly.
[[nodiscard]] std::string to_json(const Criteria& criteria);

/// Throws `Error` if `text` is not what `to_json` writes.
[[nodiscard]] Criteria parse_criteria(std::string_view text);

}  // namespace fleetvet::inline core
