#include "validator/attribute/node_faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/base/text.hpp"
#include "validator/detect/health_warnings.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

struct NodeCause {
    std::string_view metrics;  ///< Patterns, parted by `|`.
    std::string_view cause;
    std::string_view next_step;
    Action action;
};

/// No action here is one that fleetvet takes by itself: a reboot clears these counters and mends nothing.
constexpr auto node_causes = std::to_array<NodeCause>({
    {"memory_size|*dimms", "it has less host memory than it should",
     "look in the BMC's event log for a DIMM that was disabled at boot, and reseat or replace it",
     Action::reseat},
    {"edac_*|poisoned_memory", "a DIMM is failing",
     "find it by its label or in the BMC's event log, and replace it", Action::run_diagnostics},
    {"*machine_checks*", "a CPU or its memory has reported hardware errors",
     "read the kernel log and the BMC's event log, and run the vendor's diagnostic", Action::run_diagnostics},
    {"cpu_throttle_time", "a CPU is too hot", "check the fans, the airflow and the heat sink's contact",
     Action::check_cooling},
    {"*_lanes|narrow_links", "a card is missing, or its PCIe link has lost lanes",
     "compare `lspci -vv` with a healthy node's, and reseat the card and its riser", Action::reseat},
    {"aer_*", "a PCIe link has errors", "reseat the card at that address, or behind that port, and its riser",
     Action::reseat},
    {"*fan*", "a fan is failing or missing", "look at the fans, and replace the one that has stopped",
     Action::check_cooling},
    {"*power*", "a power supply has failed, is missing or has no input",
     "check its cord and its feed, then reseat or replace it", Action::check_power},
    {"nvme_failures", "an NVMe drive is at its end", "save its data, and replace it", Action::replace_part},
    {"nvme_*", "an NVMe drive is failing or worn",
     "read `nvme smart-log` and the kernel log, and plan to replace it", Action::check_storage},
    {"full_*", "a filesystem is full", "delete what jobs and logs have left there", Action::check_storage},
    {"disk_faults", "a disk's filesystem has stopped working",
     "read the kernel log, and check the disk under it", Action::check_storage},
    {"hung_mounts", "a mount hangs or is broken", "check this node's path to the server, and mount it again",
     Action::check_storage},
    {"clock_*", "its clock is not synchronized",
     "start its time service, and check that it reaches its servers", Action::fix_setting},
    {"silent_sources", "a BMC or a sensor does not answer",
     "read the kernel log; restart a BMC with `ipmitool mc reset cold`", Action::run_diagnostics},
    {"*", "a part of the node is not sound", "read the kernel log and the BMC's event log",
     Action::run_diagnostics},
});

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
                         "node-health", metric};
    for (const std::uint32_t node : nodes) finding.nodes.push_back(fleet.nodes()[node].name);
    if (metric == "hung_mounts") finding.severity = Verdict::inconclusive;
    finding.message = fmt::format(
        "{}, on {} of {}. No node is blamed, since {}", words, counted(nodes.size(), "node"),
        cohort_phrase(cohort),
        is_of_mount ? "the filesystem is shared" : "most that were measured together are alike in this");
    return finding;
}

}  // namespace

void weigh_missing_parts(Candidate& candidate) {
    Finding& finding = candidate.finding;
    if (!is_node_health(finding.benchmark) || finding.against == Against::rule) return;
    const std::string& detail = candidate.sample.snapshot->remark(candidate.sample.index).detail;
    if (!detail.empty()) finding.message += "; " + detail;
    // A sensor chip cannot tell a dead fan from one that the firmware has stopped.
    if (finding.since && finding.metric != "hwmon_fans") return;
    finding.severity = std::min(finding.severity, Verdict::suspect);
    finding.confirmed = false;
    candidate.needs_repeat = false;
}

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

Problem explain_node_fault(const Finding& finding) {
    const NodeCause& found = *std::ranges::find_if(node_causes, [&](const NodeCause& one) {
        return std::ranges::any_of(split(one.metrics, '|'), [&](const std::string& pattern) {
            return matches_pattern(pattern, finding.metric);
        });
    });
    return {
        .cause = std::string(found.cause), .next_step = std::string(found.next_step), .action = found.action};
}

}  // namespace fleetvet::validator
