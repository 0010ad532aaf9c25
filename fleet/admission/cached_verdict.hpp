#pragma once

// A node's admission from what its last check and `watch` have kept, with nothing measured.

#include <optional>

#include "fleet/admission/admission.hpp"

namespace fleetvet::fleet {

/// The failures that `watch` has seen in this boot, if any stand. They do not expire.
[[nodiscard]] std::optional<Admission> watched_admission(const agent::AgentSettings& agent,
                                                         const AdmissionSettings& settings);

/// The last verdict, or `inconclusive` if there is none, it has expired, or the node has since rebooted or
/// changed its driver. A failure that `watch` has seen overrules all but a defect. It reads a few small files
/// and nothing else.
[[nodiscard]] Admission cached_admission(const agent::AgentSettings& agent,
                                         const AdmissionSettings& settings);

}  // namespace fleetvet::fleet
