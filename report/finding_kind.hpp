#pragma once

#include <string_view>

#include "core/results/telemetry.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::report {

/// One word by which the gauges and the HTML report sort a node's findings: "marked" for a marked part,
/// "telemetry", or else its symptom, where the symptom of an outcome is the outcome's name.
[[nodiscard]] inline std::string_view kind_of(const Finding& finding) {
    if (finding.marks_part) return "marked";
    if (is_telemetry(finding.benchmark)) return "telemetry";
    return finding.symptom == Symptom::outcome ? to_string(finding.outcome) : to_string(finding.symptom);
}

}  // namespace fleetvet::report
