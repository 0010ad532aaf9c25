#pragma once

// The HTML report: one file that needs nothing else. docs/reference/report.md describes it, and page/ holds
// its source.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/network/network_matrix.hpp"
#include "core/planning/night.hpp"
#include "core/planning/plan.hpp"
#include "core/planning/policy_comparison.hpp"
#include "core/planning/repair.hpp"
#include "core/results/result_filter.hpp"
#include "core/verdicts/run_verdicts.hpp"
#include "report/html/telemetry_json.hpp"
#include "selector/offenders/offenders.hpp"
#include "selector/risk/risk_reasons.hpp"
#include "validator/judge.hpp"

namespace fleetvet::report {

/// All that a report shows. Its nodes are those of the judgement.
struct ReportContent {
    const Judgement& judgement;
    const validator::FleetIndex& fleet;  ///< The results that were judged.
    validator::References references;    ///< What they were judged by. Its `past` is called from one thread.
    ResultFilter filter;                 ///< Only its metrics are shown.

    std::string source;  ///< The name of the store.
    Time written = unknown_time;
    std::vector<std::string> notes;  ///< What a reader must know before trusting it.
    std::vector<RunVerdicts> runs;   ///< Those before this one, oldest first.
    std::map<std::string, Hold> holds;
    std::set<std::string> blocked;  ///< The nodes whose holds the circuit breaker has stopped.
    std::map<std::string, std::vector<Repair>> repairs;  ///< Of the holds that stand: by node, oldest first.
    std::multimap<std::string, Incident> incidents;      ///< By node, oldest first.

    std::vector<NetworkMatrix> networks;  ///< The page has room for the newest few.
    std::optional<selector::FleetRisk> risk;
    std::map<std::string, selector::Offender> offenders;  ///< Those that raise a risk, by node.
    std::optional<NightPlan> plan;
    std::optional<PolicyComparison> simulation;

    /// The series behind a finding of telemetry. A node's findings are asked for one after another.
    std::function<std::vector<SignalPlot>(const std::string& node, const Finding& finding)> plots;
};

inline constexpr std::size_t usual_report_bytes = 18'000'000;

/// Every node has its verdict, its leading reason and its row of the heat map. What room that leaves under
/// `max_bytes` goes to findings and their charts, the worst nodes first; the page says what was left out.
[[nodiscard]] std::string html_report(const ReportContent& content,
                                      std::size_t max_bytes = usual_report_bytes);

}  // namespace fleetvet::report
