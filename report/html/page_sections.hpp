#pragma once

// The parts of the HTML report that other commands' work fills. page/types.d.ts describes each.

#include "core/network/network_matrix.hpp"
#include "core/planning/plan.hpp"
#include "report/html/html.hpp"
#include "report/json.hpp"
#include "selector/risk/risk_reasons.hpp"

namespace fleetvet::report {

/// `Risk` and `Plan`, of the judgement's nodes. No node's text is longer than `longest` bytes.
[[nodiscard]] JsonText risk_page_json(const selector::FleetRisk& risk, const Judgement& judgement,
                                      std::size_t longest);
[[nodiscard]] JsonText plan_page_json(const NightPlan& plan, const Judgement& judgement, std::size_t longest);

/// `Network`, with the judgement's findings on that benchmark.
[[nodiscard]] JsonText network_page_json(const NetworkMatrix& matrix, const Judgement& judgement,
                                         std::size_t longest);

/// `States`: the waivers, the marked parts, and the nodes that have a state but no verdict.
[[nodiscard]] JsonText states_page_json(const ReportContent& content);

/// Without the words that tell our holds from others'.
[[nodiscard]] std::string hold_reason(const Hold& hold);

}  // namespace fleetvet::report
