#pragma once

#include <string>

#include "core/verdicts/triage.hpp"
#include "report/json.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::report {

[[nodiscard]] JsonText to_json(const Triage& triage);
[[nodiscard]] std::string format_triage(const Triage& triage, const TextStyle& style);

}  // namespace fleetvet::report
