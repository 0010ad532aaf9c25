#pragma once

// Deciding whom to hold and release, apart from doing it.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planning/night.hpp"
#include "core/verdicts/verdict.hpp"
#include "fleet/quarantine/retest.hpp"
#include "fleet/settings.hpp"

namespace fleetvet::fleet {

inline constexpr std::chrono::days flap_period{30};

/// The start of the evidence of an action that a person asked for.
inline constexpr std::string_view by_hand = "asked for by hand";

struct QuarantineState {
    Time now = unknown_time;
    std::size_t fleet_size = 0;
    std::map<std::string, Hold> ours;
    std::map<std::string, std::string> others;  ///< Nodes that someone else holds, with their reasons.
    std::vector<QuarantineAction> log;          ///< From `flap_period` before the oldest hold.
    std::set<std::string> retired;              ///< Those of `ours` that are.
};

/// What tonight has shown. Nothing older is evidence, so a breaker that is reset replays no old verdict.
struct RunEvidence {
    Time started = unknown_time;  ///< When this controller did, in a night that was resumed.
    std::map<std::string, std::vector<std::string>> measured;  ///< Each node's benchmarks.
    std::set<std::string> completed;                           ///< Nodes that ran a whole suite.
    std::map<std::string, Retest> retests;                     ///< Of the nodes that are held.
    std::set<std::string> inspected;  ///< Nodes that have shown which parts are in them now.
    std::size_t fresh_nodes =
        SIZE_MAX;  ///< Of the whole fleet. Those long silent do not widen the breaker's share.
};

/// `message` as one line that any engine can carry.
[[nodiscard]] std::string hold_reason(std::string_view prefix, std::string_view message);

/// The node's findings that would hold it tonight.
[[nodiscard]] std::vector<const Finding*> defects_of(const NodeVerdict& node, const RunEvidence& tonight);

/// Why a retest does not free the node, if it has been held too often.
[[nodiscard]] std::optional<std::string> flapping(const std::string& node, const QuarantineState& state,
                                                  const QuarantineLimits& limits);

/// Releases first, then holds. If the holds would break a limit, all of them are `blocked`: so many at
/// once more likely have one cause, and that is no node's.
[[nodiscard]] std::vector<QuarantineAction> plan_quarantine(const Judgement& judgement,
                                                            const RunEvidence& tonight,
                                                            const QuarantineState& state,
                                                            const QuarantineLimits& limits);

/// The defective nodes that neither `holds` nor tonight's `actions` speak of, each with why it is not held.
[[nodiscard]] std::vector<QuarantineAction> spared_nodes(const Judgement& judgement,
                                                         const RunEvidence& tonight,
                                                         const std::vector<QuarantineAction>& actions,
                                                         const std::map<std::string, Hold>& holds);

}  // namespace fleetvet::fleet
