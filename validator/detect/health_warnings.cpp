#include "validator/detect/health_warnings.hpp"

#include <algorithm>

#include "core/results/monitors.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

bool is_same_line(const Series& a, const Series& b) {
    return a.benchmark == b.benchmark && a.metric == b.metric && a.device == b.device && a.peer == b.peer;
}

bool replaces_warning(const Snapshot& later, const HealthWarning& warning, const Roster& roster) {
    const Series& of = warning.series();
    const Snapshot& earlier = *warning.snapshot;
    if (!reads_again(later, earlier, of.benchmark)) return false;
    // That metric tells of the reading itself, and is absent from one that went well.
    if (!is_monitor(of.benchmark) || reads_whole_log(of.benchmark) || of.metric == "silent_sources")
        return true;
    if (has_other_part(later, earlier, of.device) || roster.has_cleared(earlier.node, earlier.time))
        return true;
    return std::ranges::any_of(*later.layout, [&](const auto& series) {
        return is_same_line(*series, of) &&
               (series->outcome == Outcome::ok || series->outcome == Outcome::failed);
    });
}

}  // namespace

bool is_judged_on_node(const Criterion& column) {
    if (is_node_health(column.benchmark)) return column.scale.better == Better::lower;
    return column.unit == "count" &&
           (column.benchmark == gpu_health_monitor || reads_whole_log(column.benchmark));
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

Finding HealthWarning::finding(const std::string& troubles) const {
    Finding found = finding_about(*snapshot, index, Symptom::count, Against::health);
    found.observed = snapshot->medians[index];
    found.message = subject_of(found) + " warns" + (troubles.empty() ? "" : ": " + troubles);
    return found;
}

std::vector<HealthWarning> standing_warnings(std::span<const Snapshot> snapshots, const Roster& roster) {
    std::vector<HealthWarning> warnings;
    for (const Snapshot& snapshot : snapshots) {
        for (const auto& [index, remark] : snapshot.remarks) {
            if (remark.fault == FaultKind::none || index >= snapshot.size()) continue;
            const HealthWarning warning{&snapshot, index};
            const auto replaces = [&](const Snapshot& later) {
                return replaces_warning(later, warning, roster);
            };
            const auto is_same = [&](const HealthWarning& one) {
                return is_same_line(one.series(), warning.series());
            };
            if (warning.series().outcome == Outcome::ok && std::ranges::none_of(snapshots, replaces) &&
                std::ranges::none_of(warnings, is_same))
                warnings.push_back(warning);
        }
    }
    return warnings;
}

}  // namespace fleetvet::validator
