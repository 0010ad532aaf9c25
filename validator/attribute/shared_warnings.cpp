#include "validator/attribute/shared_warnings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "validator/detect/health_warnings.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

using Trouble = SharedWarnings::Trouble;

std::vector<std::string> troubles_in(const std::string& detail) {
    std::vector<std::string> troubles;
    for (const std::string& piece : split(detail, ';')) troubles.emplace_back(trim(piece));
    return troubles;
}

const Snapshot* latest_node_reading(const FleetIndex::Node& node) {
    const auto found = std::ranges::find_if(node.snapshots, [](const Snapshot& snapshot) {
        return std::ranges::any_of(*snapshot.layout, [](const auto& series) {
            return is_node_health(series->benchmark) && series->outcome == Outcome::ok;
        });
    });
    return found == node.snapshots.end() ? nullptr : &*found;
}

/// The nodes, among those that have the trouble, whose fault it is not.
std::vector<std::uint32_t> nodes_sharing(const Trouble& trouble, const std::vector<std::uint32_t>& troubled,
                                         std::vector<Witness> witnesses, const FleetIndex& fleet) {
    if (trouble.first == "full_shared_mounts") return troubled;
    if (troubled.size() < min_sharing_nodes) return {};
    for (Witness& witness : witnesses) {
        if (std::ranges::binary_search(troubled, witness.node)) witness.onset = witness.measured;
    }
    const auto shared = find_shared_fault(witnesses, fleet.rules().suites);
    return shared && shared->is_proven() ? shared->nodes : std::vector<std::uint32_t>();
}

FleetFinding shared_trouble(const Trouble& trouble, const std::vector<std::uint32_t>& nodes,
                            const FleetIndex& fleet, const std::string& cohort) {
    const auto& [metric, words] = trouble;
    const bool is_of_mount = metric.ends_with("_mounts");
    FleetFinding finding{is_of_mount ? FleetFinding::Kind::storage : FleetFinding::Kind::failing_test, cohort,
                         node_health_monitor, metric};
    for (const std::uint32_t node : nodes) finding.nodes.push_back(fleet.nodes()[node].name);
    if (metric == "hung_mounts") finding.severity = Verdict::inconclusive;
    finding.message = fmt::format(
        "{}, on {} of {}. No node is blamed, since {}", words, counted(nodes.size(), "node"),
        cohort_phrase(cohort),
        is_of_mount ? "the filesystem is shared" : "most that were measured together are alike in this");
    return finding;
}

}  // namespace

SharedWarnings::SharedWarnings(const FleetIndex& fleet) {
    for (const FleetIndex::Cohort& cohort : fleet.cohorts()) {
        std::vector<Witness> witnesses;
        std::map<Trouble, std::vector<std::uint32_t>> troubled;
        for (const std::uint32_t node : cohort.nodes) {
            const Snapshot* reading = latest_node_reading(fleet.nodes()[node]);
            if (reading == nullptr) continue;
            witnesses.push_back({node, reading->time});
            for (const HealthWarning& warning :
                 standing_warnings(fleet.nodes()[node].snapshots, fleet.rules().roster)) {
                const Series& of = warning.series();
                if (!is_node_health(of.benchmark) || !may_be_of_surroundings(of.metric)) continue;
                for (std::string& words : troubles_in(warning.detail())) {
                    std::vector<std::uint32_t>& nodes = troubled[{of.metric, std::move(words)}];
                    if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
                }
            }
        }
        for (const auto& [trouble, nodes] : troubled) {
            const std::vector<std::uint32_t> sharing = nodes_sharing(trouble, nodes, witnesses, fleet);
            if (sharing.empty()) continue;
            findings.push_back(shared_trouble(trouble, sharing, fleet, cohort.name));
            for (const std::uint32_t node : sharing) excused_.emplace(node, trouble);
        }
    }
}

std::vector<Finding> SharedWarnings::own_findings(const FleetIndex& fleet, std::uint32_t node) const {
    const EvidenceRules& rules = fleet.rules();
    const FleetIndex::Node& results = fleet.nodes()[node];
    // A kernel log is dated by its last line, which may be far older than the rest of an archive.
    const bool takes_stale = rules.is_archive && rules.since == Time::min();
    std::vector<Finding> own;
    for (const HealthWarning& warning :
         standing_warnings(takes_stale ? results.with_stale : results.snapshots, rules.roster)) {
        const Series& of = warning.series();
        std::vector<std::string> troubles = troubles_in(warning.detail());
        const std::size_t shared = std::erase_if(troubles, [&](const std::string& words) {
            return is_node_health(of.benchmark) && excused_.contains({node, {of.metric, words}});
        });
        if (shared == 0 || !troubles.empty())
            own.push_back(warning.finding(shared == 0 ? warning.detail() : join(troubles, "; ")));
    }
    return own;
}

}  // namespace fleetvet::validator
