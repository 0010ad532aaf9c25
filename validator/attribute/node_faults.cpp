#include "validator/attribute/node_faults.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"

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
