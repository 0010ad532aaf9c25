#pragma once

#include <string>
#include <vector>

#include "core/network/topology.hpp"
#include "core/verdicts/triage.hpp"

namespace fleetvet::fleet {

/// What a command needs in order to do its work from the shell that ran `triage`.
struct ConfirmSettings {
    std::vector<std::string> site;    ///< Such as --db FILE.
    std::vector<std::string> launch;  ///< --via and --agent.
    std::vector<std::string> topology_option;
    std::vector<std::string> nodes;  ///< The job's.
    Topology topology;
};

/// Gives each suspect the command that measures it beside a few of the job's other nodes, so that it has
/// something to be compared with even in an empty store.
void add_confirm_commands(Triage& triage, const ConfirmSettings& settings);

}  // namespace fleetvet::fleet
