#include "validator/detect/health_warnings.hpp"

#include <algorithm>

#include "validator/evidence/metric_name.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {

bool is_judged_on_node(const Criterion& column) {
    if (is_node_health(column.benchmark)) return column.scale.better == Better::lower;
    return column.unit == "count" && (column.benchmark == "gpu-health" || reads_whole_log(column.benchmark));
}

bool reads_whole_log(std::string_view benchmark) {
    return benchmark == "gpu-xid";
}

bool reads_again(const Snapshot& later, const Snapshot& earlier, const std::string& benchmark) {
    if (same_attempt(later, earlier)) return false;
    const bool is_dated = later.time != unknown_time && earlier.time != unknown_time;
    if (is_dated ? later.precedes(earlier) : later.sequence <= earlier.sequence) return false;
    if (std::ranges::any_of(*later.layout,
                            [](const auto& series) { return series->metric == partial_log_metric; }))
        return false;
    return std::ranges::any_of(*later.layout, [&](const auto& series) {
        return series->benchmark == benchmark && !series->metric.empty() &&
               (series->outcome == Outcome::ok || series->outcome == Outcome::failed);
    });
}

std::vector<Finding> health_warnings(std::span<const Snapshot> snapshots) {
    std::vector<Finding> findings;
    for (const Snapshot& snapshot : snapshots) {
        for (const auto& [index, remark] : snapshot.remarks) {
            if (remark.fault == FaultKind::none || index >= snapshot.size()) continue;
            const Series& of = snapshot.series(index);
            const auto replaces = [&](const Snapshot& later) {
                return reads_again(later, snapshot, of.benchmark);
            };
            if (of.outcome != Outcome::ok || std::ranges::any_of(snapshots, replaces)) continue;
            const auto is_same = [&](const Finding& one) {
                return one.benchmark == of.benchmark && one.metric == of.metric && one.device == of.device &&
                       one.peer == of.peer;
            };
            if (std::ranges::any_of(findings, is_same)) continue;
            Finding& finding =
                findings.emplace_back(finding_about(snapshot, index, Symptom::count, Against::health));
            finding.observed = snapshot.medians[index];
            finding.message =
                subject_of(finding) + " warns" + (remark.detail.empty() ? "" : ": " + remark.detail);
        }
    }
    return findings;
}

}  // namespace fleetvet::validator
