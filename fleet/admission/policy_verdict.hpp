#pragma once

// Judging one node's records by a policy, with no store.

#include <vector>

#include "fleet/policy/policy.hpp"
#include "fleet/settings.hpp"

namespace fleetvet::fleet {

/// Judges `records`, which are of one node, as `judge` would have with the store that the policy came from.
/// `suite` is what measured them. A benchmark that it runs in another way than the fleet does may give fewer
/// metrics.
[[nodiscard]] Judgement judge_by_policy(const Policy& policy, const std::vector<Record>& records,
                                        const SuiteVersion& suite = {});

/// Only a hard failure or a confirmed defect may keep a node out, and no criterion that is out of date.
void withhold_doubtful(NodeVerdict& node, const Policy& policy, const AdmissionSettings& settings);

/// Adds the settings in which `records` differ from what the policy has their cohort agree on.
void add_drift_by_policy(NodeVerdict& node, const Policy& policy, const std::vector<Record>& records);

}  // namespace fleetvet::fleet
