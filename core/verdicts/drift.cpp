#include "core/verdicts/drift.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/results/telemetry.hpp"

namespace fleetvet::inline core {
namespace {

bool is_advisory(const Finding& finding) {
    return is_drift(finding) || (is_telemetry(finding.benchmark) && finding.severity == Verdict::suspect);
}

Verdict worst_but(bool (*is_left_out)(const Finding&), const std::vector<Finding>& findings) {
    Verdict worst = Verdict::healthy;
    for (const Finding& finding : findings) {
        if (!is_left_out(finding)) worst = std::max(worst, finding.severity);
    }
    return worst;
}

}  // namespace

Verdict verdict_of(const std::vector<Finding>& findings) {
    const Verdict worst = worst_but(is_drift, findings);
    return worst == Verdict::healthy && std::ranges::any_of(findings, is_drift) ? Verdict::suspect : worst;
}

Verdict verdict_for_service(const NodeVerdict& node) {
    return std::ranges::any_of(node.findings, is_advisory) ? worst_but(is_advisory, node.findings)
                                                           : node.verdict;
}

std::string_view waived_setting(std::string_view benchmark) {
    if (benchmark.substr(0, benchmark.find('/')) != drift_benchmark) return "";
    return benchmark == drift_benchmark ? "*" : benchmark.substr(drift_benchmark.size() + 1);
}

bool names_setting(std::string_view pattern, std::string_view setting) {
    if (pattern.empty()) return false;
    const std::size_t colon = setting.find(':');
    return matches_pattern(pattern, setting) ||
           (colon != std::string_view::npos && (matches_pattern(pattern, setting.substr(0, colon)) ||
                                                matches_pattern(pattern, setting.substr(colon + 1))));
}

}  // namespace fleetvet::inline core
