#pragma once

// What `fleetvet node` does. Each function returns what it added to the audit log.

#include <string>
#include <vector>

#include "fleet/quarantine/quarantine.hpp"

namespace fleetvet::fleet {

using Actions = std::vector<QuarantineAction>;

/// `waiver` names no node.
Actions waive(history::Store& store, const std::vector<std::string>& nodes, Waiver waiver);

/// For maintenance or retirement. Criteria that a retired node had a part in are learned anew.
Actions take_out_of_service(history::Store& store, const std::vector<std::string>& nodes, Service state,
                            const std::string& reason, const JudgeOptions& assessment);

/// Ends all that people have said of the nodes, and vouches for the parts that are in them. A node that
/// this brings back from maintenance, retirement or a person's hold keeps its marks.
Actions clear_nodes(history::Store& store, Quarantine& quarantine, const std::vector<std::string>& nodes,
                    const std::string& reason, const JudgeOptions& assessment);

/// Ends only their waivers of one benchmark. Throws `Error` if they have none.
Actions clear_waivers(history::Store& store, const std::vector<std::string>& nodes,
                      const std::string& benchmark, const std::string& reason);

/// Takes a person's word that the node and its present parts are sound.
void vouch_for_node(history::Store& store, const std::string& node);

/// Throws `Error` if the store knows nothing of `from`.
Actions rename(history::Store& store, Quarantine& quarantine, const std::string& from, const std::string& to,
               const std::string& reason);

}  // namespace fleetvet::fleet
