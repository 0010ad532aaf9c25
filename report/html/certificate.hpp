#pragma once

#include <string>

#include "core/verdicts/acceptance.hpp"

namespace fleetvet::report {

/// The page that `accept` writes. Its first sheets tell the outcome, and a record of each node follows.
[[nodiscard]] std::string certificate_html(const Acceptance& acceptance);

}  // namespace fleetvet::report
