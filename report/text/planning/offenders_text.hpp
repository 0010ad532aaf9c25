#pragma once

// What `risk offenders` prints, for people and as JSON. Unproven nodes are listed only with `everything`.

#include <string>

#include "report/json.hpp"
#include "selector/offenders/offenders.hpp"

namespace fleetvet::report {

[[nodiscard]] std::string format_offenders(const selector::OffenderRanking& ranking, bool everything);
[[nodiscard]] JsonText offenders_json(const selector::OffenderRanking& ranking, bool everything);

}  // namespace fleetvet::report
