#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "core/verdicts/verdict.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::report {

/// Leads with the nodes that need attention, worst first, and ends with the totals.
[[nodiscard]] std::string format_judgement(const Judgement& judgement, const TextStyle& style);

/// What a night shows that the one before did not.
struct Novelty {
    std::set<std::string> nodes;
    std::function<bool(const FleetFinding&)> is_new = [](const FleetFinding&) { return false; };
    std::string changes;  ///< Lines on all else: holds, releases, and what has ended.
};

/// The same, with what is new before the faults that were known.
[[nodiscard]] std::string format_judgement(const Judgement& judgement, const TextStyle& style,
                                           const Novelty& novelty);

/// What it is about: its part, or else the network, its cohort or the fleet.
[[nodiscard]] std::string place_of(const FleetFinding& finding);

/// With ", confirmed" after what was seen, and so before any remark or advice.
[[nodiscard]] std::string as_confirmed(std::string message, bool is_confirmed);

/// Its verdict, with the reasons.
[[nodiscard]] std::string format_node(const NodeVerdict& node, const TextStyle& style);

[[nodiscard]] std::string format_fleet_findings(std::span<const FleetFinding> findings);

}  // namespace fleetvet::report
