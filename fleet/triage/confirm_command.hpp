#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/verdicts/triage.hpp"

namespace fleetvet::fleet {

/// Gives each suspect the command that measures it beside a few of the job's other `nodes`, so that it has
/// something to be compared with even in an empty store: `scan` for the network, and otherwise `nightly`,
/// which both take `options`. A rank whose node is not known gets `check`, to be run on its machine.
void add_confirm_commands(Triage& triage, const std::set<std::string>& nodes,
                          const std::vector<std::string>& options);

}  // namespace fleetvet::fleet
