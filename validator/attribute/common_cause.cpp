#include "validator/attribute/common_cause.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

using Nodes = std::vector<std::size_t>;

/// For each benchmark, the worst deviation of each node that is measurably off on it.
using Flagged = std::map<std::string, std::map<std::size_t, double>>;

Flagged flagged_nodes(const Judgement& judgement) {
    Flagged flagged;
    for (std::size_t node = 0; node < judgement.nodes.size(); ++node) {
        for (const Finding& finding : judgement.nodes[node].findings) {
            if (!finding.is_bad() || !finding.deviation) continue;
            double& worst = flagged[finding.benchmark][node];
            worst = std::min(worst, *finding.deviation);
        }
    }
    return flagged;
}

/// The finding for `group`, without its message, if at least `min_share` of it is flagged on a
/// benchmark that flags a far smaller share of the rest.
std::optional<FleetFinding> shared_by(const Nodes& group, double min_share, const Flagged& flagged,
                                      Judgement& judgement) {
    const std::size_t min_nodes = std::clamp<std::size_t>(group.size(), 2, 3);
    const auto rest = static_cast<double>(judgement.nodes.size() - group.size());
    std::set<std::size_t> affected;
    FleetFinding finding;
    for (const auto& [benchmark, worst_of] : flagged) {
        Nodes inside;
        std::vector<double> deviations;
        for (const std::size_t node : group) {
            if (const auto found = worst_of.find(node); found != worst_of.end()) {
                inside.push_back(node);
                deviations.push_back(found->second);
            }
        }
        const double share = static_cast<double>(inside.size()) / static_cast<double>(group.size());
        const auto outside = static_cast<double>(worst_of.size() - inside.size());
        if (inside.size() < min_nodes || share < min_share || outside >= rest * share / 2) continue;
        affected.insert(inside.begin(), inside.end());
        finding.metrics.push_back(benchmark);
        if (median_of(deviations) < finding.deviation.value_or(0)) {
            finding.deviation = median_of(deviations);
            finding.benchmark = benchmark;
        }
    }
    if (std::ranges::all_of(affected, [&](std::size_t node) { return judgement.nodes[node].explained; }))
        return std::nullopt;
    for (const std::size_t node : affected) {
        NodeVerdict& verdict = judgement.nodes[node];
        finding.nodes.push_back(verdict.node);
        finding.cohort = verdict.cohort;
        verdict.explained =
            verdict.explained || std::ranges::all_of(verdict.findings, [&](const Finding& one) {
                return !one.is_bad() ||
                       (one.deviation && std::ranges::count(finding.metrics, one.benchmark) > 0);
            });
    }
    return finding;
}

std::string extent_of(const FleetFinding& finding, const Nodes& group) {
    const std::string share =
        finding.nodes.size() == group.size() ? "" : fmt::format("{} of ", finding.nodes.size());
    return fmt::format("{}its {} are typically {} worse on {}", share, counted(group.size(), "node"),
                       format_percent(finding.deviation.value_or(0)), some_of(finding.metrics));
}

}  // namespace

void find_shared_causes(const FleetIndex& fleet, const Topology& topology, Judgement& judgement) {
    const Flagged flagged = flagged_nodes(judgement);
    if (flagged.empty()) return;
    std::map<std::string, Nodes, NaturalLess> racks;
    std::map<std::string, Nodes, NaturalLess> versions;
    for (std::size_t node = 0; node < fleet.nodes().size(); ++node) {
        const auto path = topology.paths.find(fleet.nodes()[node].name);
        if (path != topology.paths.end()) racks[join(path->second, "/")].push_back(node);
        Versions newest;
        for (const Snapshot& snapshot : fleet.nodes()[node].snapshots)
            newest.insert(snapshot.versions.begin(), snapshot.versions.end());
        for (const auto& [software, version] : newest) versions[software + ' ' + version].push_back(node);
    }
    for (const auto& [rack, group] : racks) {
        auto finding = shared_by(group, 0.6, flagged, judgement);
        if (!finding) continue;
        finding->kind = FleetFinding::Kind::rack;
        finding->rack = rack;
        finding->message =
            fmt::format("rack {} is slow: {}. Check what they share: cooling, power and the switch", rack,
                        extent_of(*finding, group));
        judgement.findings.push_back(std::move(*finding));
    }
    for (const auto& [version, group] : versions) {
        auto finding = shared_by(group, 0.8, flagged, judgement);
        if (!finding) continue;
        finding->kind = FleetFinding::Kind::version;
        finding->message = fmt::format("{} is slow: {}. Try another version on one of them before any repair",
                                       version, extent_of(*finding, group));
        judgement.findings.push_back(std::move(*finding));
    }
}

}  // namespace fleetvet::validator
