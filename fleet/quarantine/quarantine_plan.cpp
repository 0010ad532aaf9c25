#include "fleet/quarantine/quarantine_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "core/results/telemetry.hpp"
#include "fleet/dispatch/next_task.hpp"

namespace fleetvet::fleet {
namespace {

using Kind = QuarantineAction::Kind;

/// An older sample holds no node, which may have been repaired since.
constexpr std::chrono::hours max_telemetry_age{24};

bool takes_out(const QuarantineAction& action) {
    return (action.kind == Kind::hold || action.kind == Kind::adopt) &&
           !action.reason.starts_with(manual_hold_prefix) && !action.evidence.starts_with(by_hand);
}

/// The node's findings that `counts` takes, and that are tonight's, are of recent telemetry or mark a part.
std::vector<const Finding*> evidence_against(const NodeVerdict& node, const RunEvidence& tonight,
                                             bool (*counts)(const Finding&)) {
    const auto measured = tonight.measured.find(node.node);
    std::vector<const Finding*> findings;
    for (const Finding& finding : node.findings) {
        if (!counts(finding) || measured == tonight.measured.end()) continue;
        // A benchmark that ran tonight may have found the device busy, and left an old result standing.
        const bool is_tonights = std::ranges::count(measured->second, finding.benchmark) > 0 &&
                                 finding.time >= tonight.started - max_clock_skew;
        const bool is_watched =
            is_telemetry(finding.benchmark) && finding.time >= tonight.started - max_telemetry_age;
        if (is_tonights || is_watched || (finding.marks_part && tonight.inspected.contains(node.node)))
            findings.push_back(&finding);
    }
    return findings;
}

bool is_shared_defect(const Finding& finding) {
    return finding.is_shared && finding.severity == Verdict::defective;
}

QuarantineAction hold_for(const std::string& node, const std::vector<const Finding*>& defects,
                          const std::string& criteria) {
    QuarantineAction hold{node, Kind::hold, hold_reason(hold_prefix, defects[0]->message)};
    for (const Finding* defect : defects) {
        hold.evidence += defect->message + "; ";
        if (is_telemetry(defect->benchmark)) continue;  // it is no benchmark that a retest could run
        const HoldCause cause{defect->symptom == Symptom::link ? HoldCause::Kind::link
                              : defect->is_of_speed()          ? HoldCause::Kind::speed
                                                               : HoldCause::Kind::failure,
                              defect->benchmark};
        if (std::ranges::count(hold.causes, cause) == 0) hold.causes.push_back(cause);
    }
    hold.evidence += criteria;
    return hold;
}

/// Nothing if the night has not cleared the node, as its verdict tells already.
std::optional<QuarantineAction> end_of_hold(const NodeVerdict& node, const Hold& hold,
                                            const RunEvidence& tonight, std::optional<std::string> obstacle,
                                            const std::string& criteria) {
    if (verdict_for_service(node) != Verdict::healthy || !tonight.completed.contains(node.node) ||
        tonight.measured.at(node.node).empty() || hold.since > tonight.started || hold.is_manual())
        return std::nullopt;
    std::string evidence =
        fmt::format("healthy on {}; {}", join(tonight.measured.at(node.node), ", "), criteria);
    if (const auto retest = tonight.retests.find(node.node); retest != tonight.retests.end()) {
        if (!obstacle) obstacle = retest->second.obstacle;
        if (!retest->second.remark.empty()) evidence += "; " + retest->second.remark;
    }
    if (!node.waived.empty()) evidence += "; waived: " + node.waived[0].message;
    return QuarantineAction{node.node, obstacle ? Kind::leave : Kind::release,
                            obstacle.value_or("it passed its retest"), evidence, hold.engine};
}

/// Why a defect does not hold the node, if it does not.
std::optional<std::string> reason_to_leave(const std::string& node, const RunEvidence& tonight,
                                           const QuarantineState& state) {
    if (const auto theirs = state.others.find(node); theirs != state.others.end())
        return "someone else holds it: " + theirs->second;
    const auto puts_it_back = [&](const QuarantineAction& action) {
        return action.node == node && action.time > tonight.started &&
               (action.kind == Kind::forget || action.kind == Kind::release);
    };
    if (std::ranges::none_of(state.log, puts_it_back)) return std::nullopt;
    return "someone has put it back during the night, and may have repaired it since it was measured";
}

bool is_defect(const Finding& finding) {
    return finding.severity == Verdict::defective;
}

std::string why_no_evidence(const NodeVerdict& node, const RunEvidence& tonight) {
    if (const auto fresh = evidence_against(node, tonight, is_defect); !fresh.empty())
        return fmt::format("no second run has confirmed the defect in {}", fresh[0]->benchmark);
    const Finding& old = *std::ranges::find_if(node.findings, is_defect);
    if (old.symptom == Symptom::link) {
        return fmt::format(
            "its link failed an earlier scan, and only tonight's can hold a node; give --scan quick, with "
            "`scan: {{benchmark: {}}}` in the config",
            old.benchmark);
    }
    return fmt::format("its defect in {} is from an earlier result, and only tonight's can hold a node",
                       old.benchmark);
}

std::optional<std::string> breaker(std::size_t wanted, std::size_t held, std::size_t fleet_size,
                                   const QuarantineState& state, const QuarantineLimits& limits) {
    const auto today =
        static_cast<std::size_t>(std::ranges::count_if(state.log, [&](const QuarantineAction& action) {
            return action.kind == Kind::hold && takes_out(action) &&
                   action.time > state.now - std::chrono::hours{24};
        }));
    return limits.refusal(wanted, today, held, fleet_size);
}

}  // namespace

std::string hold_reason(std::string_view prefix, std::string_view message) {
    constexpr std::size_t longest = 200;
    return std::string(prefix) + printable(leading_text(message, longest)) +
           (message.size() > longest ? "..." : "");
}

std::vector<const Finding*> defects_of(const NodeVerdict& node, const RunEvidence& tonight) {
    return evidence_against(node, tonight, is_certain_defect);
}

std::optional<std::string> flapping(const std::string& node, const QuarantineState& state,
                                    const QuarantineLimits& limits) {
    // Counted as of the hold, so that time spent out of service does not lift it.
    const Time since = state.ours.contains(node) ? state.ours.at(node).since : state.now;
    const auto holds =
        static_cast<std::size_t>(std::ranges::count_if(state.log, [&](const QuarantineAction& action) {
            return action.node == node && takes_out(action) && action.time > since - flap_period;
        }));
    if (holds < limits.flap_limit) return std::nullopt;
    return fmt::format("it has been held {} in 30 days, so only `fleetvet release --force` lets it back",
                       counted(holds, "time"));
}

std::vector<QuarantineAction> plan_quarantine(const Judgement& judgement, const RunEvidence& tonight,
                                              const QuarantineState& state, const QuarantineLimits& limits) {
    const std::string criteria = fmt::format("criteria version {}", judgement.criteria_version);
    std::vector<QuarantineAction> actions;
    std::vector<QuarantineAction> holds;
    auto held = static_cast<std::size_t>(std::ranges::count_if(state.ours, [&](const auto& hold) {
        return !hold.second.is_manual() && !state.retired.contains(hold.first);
    }));
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.service != Service::active) continue;
        if (const auto ours = state.ours.find(node.node); ours != state.ours.end()) {
            const auto end =
                end_of_hold(node, ours->second, tonight, flapping(node.node, state, limits), criteria);
            if (end && actions.emplace_back(*end).kind == Kind::release) --held;
        } else if (const auto defects = defects_of(node, tonight); !defects.empty()) {
            QuarantineAction hold = hold_for(node.node, defects, criteria);
            if (const auto reason = reason_to_leave(node.node, tonight, state)) {
                actions.push_back({node.node, Kind::leave, *reason, hold.evidence});
            } else {
                holds.push_back(std::move(hold));
            }
        } else if (const auto shared = evidence_against(node, tonight, is_shared_defect); !shared.empty()) {
            actions.push_back({node.node, Kind::leave,
                               "most of the nodes that were measured with it show the same",
                               hold_for(node.node, shared, criteria).evidence});
        }
    }
    const auto tripped =
        breaker(holds.size(), held, std::min(state.fleet_size, tonight.fresh_nodes), state, limits);
    for (QuarantineAction& hold : holds) {
        if (tripped) hold = {hold.node, Kind::blocked, "circuit breaker: " + *tripped, hold.evidence};
        actions.push_back(std::move(hold));
    }
    return actions;
}

std::vector<QuarantineAction> spared_nodes(const Judgement& judgement, const RunEvidence& tonight,
                                           const std::vector<QuarantineAction>& actions,
                                           const std::map<std::string, Hold>& holds) {
    std::set<std::string_view> told;
    for (const QuarantineAction& action : actions) {
        if (action.kind != Kind::forget) told.insert(action.node);
    }
    std::vector<QuarantineAction> spared;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.service == Service::active && std::ranges::any_of(node.findings, is_defect) &&
            !holds.contains(node.node) && !told.contains(node.node))
            spared.push_back({node.node, Kind::leave, why_no_evidence(node, tonight)});
    }
    return spared;
}

}  // namespace fleetvet::fleet
