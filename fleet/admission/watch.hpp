#pragma once

#include "fleet/admission/admission.hpp"

namespace fleetvet::fleet {

/// Takes one passive reading of the node and judges it by `policy`, of which it needs no past and no risks.
/// A hard failure goes into the cached verdict, and with the warnings and the samples into the spool. The
/// result is of this reading alone, and is inconclusive if another is still under way.
[[nodiscard]] Admission watch_node(Policy policy, agent::AgentSettings agent,
                                   const AdmissionSettings& settings);

}  // namespace fleetvet::fleet
