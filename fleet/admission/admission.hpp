#pragma once

// One node's admission, decided on the node.

#include <optional>
#include <string>
#include <vector>

#include "agent/agent.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/watch_state.hpp"
#include "fleet/admission/policy.hpp"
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

    [[nodiscard]] Verdict verdict() const { return judgement.nodes.at(0).verdict; }
};

/// A verdict that rests on no records.
[[nodiscard]] Admission unmeasured(const std::string& node, Verdict verdict, const std::string& reason);

/// Only a hard failure or a confirmed defect may keep a node out, and no criterion that is out of date.
void withhold_doubtful(NodeVerdict& node, const Policy& policy, const AdmissionSettings& settings);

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

/// Judges `records`, which are of one node, as `judge` would have with the store that the policy came from.
/// `suite` is what measured them. A benchmark that it runs in another way than the fleet does may give fewer
/// metrics.
[[nodiscard]] Judgement judge_by_policy(const Policy& policy, const std::vector<Record>& records,
                                        const SuiteVersion& suite = {});

/// Measures the node, reruns what is flagged, judges it, and keeps the verdict for `cached_admission`.
/// With no `suite`, a node that is new, repaired or upgraded gets the policy's full one.
[[nodiscard]] Admission check_node(const Policy& policy, const std::optional<agent::Suite>& suite,
                                   agent::AgentSettings agent, const AdmissionSettings& settings);

/// The failures that `watch` has seen in this boot, if any stand. They do not expire.
[[nodiscard]] std::optional<Admission> watched_admission(const agent::AgentSettings& agent,
                                                         const AdmissionSettings& settings);

/// The last verdict, or `inconclusive` if there is none, it has expired, or the node has since rebooted or
/// changed its driver. A failure that `watch` has seen overrules all but a defect. It reads a few small files
/// and nothing else.
[[nodiscard]] Admission cached_admission(const agent::AgentSettings& agent,
                                         const AdmissionSettings& settings);

}  // namespace fleetvet::fleet
