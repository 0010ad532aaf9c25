#pragma once

// One node's admission, decided on the node.

#include <optional>
#include <string>
#include <vector>

#include "agent/agent.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/watch_state.hpp"
#include "fleet/policy/policy.hpp"
#include "fleet/settings.hpp"

namespace fleetvet::fleet {

struct Admission {
    Judgement
        judgement;  ///< Of this node alone. It is defective only for a hard failure or a confirmed defect.
    std::string reason;  ///< One line.
    std::string suite;
    std::vector<Record> records;
    std::vector<std::string> warnings;
    std::optional<HoldAdvice> hold;  ///< Of a cached defect that `watch` has found.
    bool leaves_defect = false;      ///< An earlier check found one, and this one could not clear it.

    [[nodiscard]] Verdict verdict() const { return judgement.nodes.at(0).verdict; }
};

/// As `verdict_for_service`, but a warning does not hide that some of the node went unmeasured.
[[nodiscard]] Verdict verdict_for_admission(const NodeVerdict& node);

/// A verdict that rests on no records.
[[nodiscard]] Admission unmeasured(const std::string& node, Verdict verdict, const std::string& reason);

/// Changes with the node's hardware and software.
[[nodiscard]] std::string fingerprint(const agent::Inventory& inventory);

/// `agent` with the node's name, the cohort that the policy has it in, and the ports that it should have.
[[nodiscard]] agent::AgentSettings as_in_policy(const Policy& policy, agent::AgentSettings agent);

/// Where the verdict of the agent's node is kept. A failure to keep it becomes a warning of `admission`.
[[nodiscard]] std::filesystem::path folder_of(const agent::AgentSettings& agent);
void keep_verdict(const agent::AgentSettings& agent, const agent::LastCheck& check, Admission& admission);

/// A planted file must not stop the check. Keeping the new verdict fails for the same cause, and warns.
[[nodiscard]] std::optional<agent::LastCheck> trusted_last_check(const agent::AgentSettings& agent);
[[nodiscard]] agent::WatchState trusted_watch_state(const agent::AgentSettings& agent);

/// Measures the node, reruns what is flagged, judges it, and keeps the verdict for `cached_admission`.
/// With no `suite`, a node that is new, repaired or upgraded gets the policy's full one.
[[nodiscard]] Admission check_node(const Policy& policy, const std::optional<agent::Suite>& suite,
                                   agent::AgentSettings agent, const AdmissionSettings& settings);

}  // namespace fleetvet::fleet
