#include "validator/attribute/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "validator/attribute/drift_causes.hpp"
#include "validator/attribute/node_faults.hpp"

namespace fleetvet::validator {
namespace {

/// A sign is a pattern for "symptom benchmark/metric" in lower case, where the symptom of an outcome is
/// the outcome's name, and that of a link may end in ":card" or ":cable". A finding that names its fault is
/// also the sign "fault:KIND". Alternatives are parted by `|`.
struct Cause {
    std::string_view sign;
    std::string_view second_sign;  // must be seen too
    std::string_view cause;
    std::string_view next_step;
    Action action;
};

constexpr std::string_view host_copy =
    "*/h2d*|*/d2h*|*/bidir*|*/htod*|*/dtoh*|*host_to_device*|*device_to_host*";

constexpr std::string_view compute =
    "* *gemm*/*|* gpu-attention/*|* gpu-convolution/*|* gpu-burn/*|*/sm_clock*";

constexpr std::string_view cooling_step = "check the fans, the airflow and the heat sink's contact";
constexpr std::string_view replacing_step =
    "replace the part; `fleetvet evidence` writes what its vendor needs";
constexpr std::string_view power_step = "check the power supplies, the cables and the power limit";

/// For an action that a record advises in place of its cause's usual one.
std::string_view next_step_for(Action action) {
    switch (action) {
        case Action::replace_part: return "return the part to its vendor, since no reset mends this";
        case Action::reseat: return "power the node off, and reseat the part and its cables";
        case Action::reboot: return "reboot the node, and send the part for repair if the fault returns";
        case Action::reset_gpu: return "reset the GPU, and send it for repair if the fault returns";
        case Action::check_power: return power_step;
        case Action::check_cooling: return cooling_step;
        case Action::check_cable: return "clean and reseat the cable, or replace it";
        case Action::restart_fabric: return "restart nvidia-fabricmanager, or in an NVL rack nvidia-imex";
        case Action::check_storage: return "check the disk or the mount";
        case Action::run_diagnostics: return "run the vendor's diagnostic when the node is next free";
        case Action::fix_setting: return "set it up as the healthy ones are";
        default: return "test it again";
    }
}

/// The first that fits counts, so causes come before their effects.
constexpr auto causes = std::to_array<Cause>({
    {"count telemetry/silent|count watch/silent", "", "a GPU has stopped reporting",
     "see whether `nvidia-smi` or `amd-smi` shows it, and whether its exporter runs", Action::retest},
    {"*/gpu_count|fault:lost", "", "a GPU is missing",
     "power-cycle the node, and reseat or replace the GPU if it stays away", Action::reboot},
    {"*/*_sxids", "", "an NVSwitch reported an error",
     "reboot the node, and send the GPU board for repair if the SXid returns", Action::reboot},
    {"* telemetry/edac_*", "", "host memory has errors", "find the DIMM in the BMC's log, and replace it",
     Action::run_diagnostics},
    {"*/ecc_*|*/remap*|fault:memory", "", "the GPU's memory is failing",
     "reset the GPU so that it remaps rows, and replace it if errors return", Action::reset_gpu},
    {"*/imex_xids", "", "the rack's NVLink domain needs recovery", "restart nvidia-imex on the rack's nodes",
     Action::restart_fabric},
    {"* gpu-xid/*|*/xid|failed */recovery_pending", "", "the driver reported a GPU error",
     "reset the GPU, and send it for repair if the error returns", Action::reset_gpu},
    {"*/inforom_corrupt", "", "the GPU's InfoROM is corrupt", "have the vendor reflash or replace the GPU",
     Action::replace_part},
    {"fault:setting", "", "a setting is wrong", "correct the setting that the finding names",
     Action::fix_setting},
    {"*/fabric_*|fault:setup", "", "the NVLink fabric is not working",
     "restart nvidia-fabricmanager, or in an NVL rack nvidia-imex, and read its log", Action::restart_fabric},
    {"fault:power", "", "its power is being braked", power_step, Action::check_power},
    {"fault:thermal", "", "it is too hot", cooling_step, Action::check_cooling},
    {"fault:crash", "", "the GPU crashes kernels that others run",
     "reset the GPU, and send it for repair if they still crash", Action::reset_gpu},
    {"link*", "link:card *|* rdma/loopback*|* rdma-health/pcie_*",
     "the network card is slow by itself, so its cable is not the cause",
     "check its PCIe link, then reseat or replace the card", Action::reseat},
    {"link*", "link:cable *|* rdma-health/link_*", "the cable or its switch port is bad",
     "reseat or replace the cable, then try another port of the switch", Action::check_cable},
    {"link*", "", "its network link is bad: the card or its cable",
     "read the port's rate and error counters, then swap the cable", Action::check_cable},
    {"*/pcie_width", host_copy, "host copies are slow because the PCIe link has lost lanes",
     "reseat the card and its riser", Action::reseat},
    {"*/pcie_*", "", "the PCIe link is degraded", "reseat the card and its riser", Action::reseat},
    {"*/xgmi*", "", "an xGMI link has errors",
     "reboot the node, and have the GPU's board reseated if they return", Action::reboot},
    {"*/nvlink*", "", "an NVLink is down or has errors",
     "reset the GPUs, check the fabric manager's log, then reseat the board", Action::reset_gpu},
    {"failed storage-*", "", "its storage gave back wrong data or an I/O error",
     "read the kernel log and the disk's SMART data; on a shared target, test the node's memory and cache "
     "disk",
     Action::check_storage},
    {"timeout storage-*", "", "a disk or a mount hangs", "read the kernel log, and mount it again",
     Action::check_storage},
    {"floor storage-cache/*", "", "its read cache is off or too small",
     "check the cache's daemon, the mount's options, and the space on the cache's disk", Action::fix_setting},
    {"*/port_count", "", "an RDMA card is missing",
     "power-cycle the node, and reseat the card if it stays away", Action::reboot},
    {"timeout rdma-health/link_up", "", "the subnet manager does not activate its port",
     "read the subnet manager's log, and check that the cable leads to the right fabric",
     Action::check_cable},
    {"* rdma-health/link_*|* telemetry/link_*", "", "a port's link is down, degraded or has errors",
     "clean and reseat the cable at both ends, then replace it or try another switch port",
     Action::check_cable},
    {"failed *", "", "a hardware error or a wrong result",
     "keep the node out of service and run the vendor's diagnostic", Action::run_diagnostics},
    {"digest *", "", "it gave other bits than devices that did the same work",
     "rerun the benchmark; if other devices differ in the same way, compare their software and inputs",
     Action::retest},
    {"timeout *", "", "a benchmark hangs here", "read the kernel log, then reboot the node and test it again",
     Action::reboot},
    {"* rdma/loopback_*_host_*|* rdma/loopback_*_lat", "", "the card is slow even without its cable",
     "compare its firmware and PCIe settings with a healthy card's, then reseat or replace it",
     Action::reseat},
    {"* rdma/loopback_*_gpu_*", "", "the path between the card and its GPU is slow",
     "check that PCIe ACS is off, the IOMMU's mode, and the GPU's PCIe link", Action::fix_setting},
    {"*/slowdown_thermal*|sag *", "", "it slows as it heats", cooling_step, Action::check_cooling},
    {"*/slowdown_power*", "", "its power is being braked", power_step, Action::check_power},
    {"* gpu-pulse/*", "", "it is slow under a pulsed load", power_step, Action::check_power},
    {"* gpu-stress/bidir*", "", "its path to the host is slow while all GPUs use theirs",
     "check the link above its PCIe switch with `lspci -vv`, and the memory of its NUMA node",
     Action::reseat},
    {"* storage-*", "", "its disk, or its path to the store, is slow",
     "look for other users and I/O limits, then check the disk's wear and heat, or the mount's options and "
     "link",
     Action::check_storage},
    {compute, "* gpu-memory/*", "both compute and memory are slow",
     "look for a clock or power limit, or another process on the GPU", Action::run_diagnostics},
    {"* cpu-gemm/*", "", "the CPU is slow",
     "look for other processes and CPU quotas, then check the governor and cooling", Action::fix_setting},
    {compute, "", "compute is slow",
     "compare its clocks, power limit and temperature with a healthy device's under load",
     Action::run_diagnostics},
    {host_copy, "", "the path between host and GPU is slow",
     "check the PCIe link's width and generation under load, and the NUMA binding", Action::reseat},
    {"* transferbench/p2p*", "", "the link between GPUs is slow", "check `amd-smi xgmi` and the kernel log",
     Action::run_diagnostics},
    {"*/p2p*", "", "the link between GPUs is slow",
     "check `nvidia-smi nvlink --status` and the link's error counters", Action::reset_gpu},
    {"* gpu-memory/*", "", "the GPU's memory is slow",
     "check its memory clock, temperature and remapped rows", Action::run_diagnostics},
    {"* cpu-memory*|* cpu-latency/*|* *stream*/*", "", "host memory is slow",
     "check that every DIMM is present and at full speed, and look for other processes",
     Action::run_diagnostics},
    {"stutter *", "", "something interrupts it", "look for other processes, interrupts and brief throttling",
     Action::retest},
    {"rule *", "", "it breaks the site's rules",
     "rerun the benchmark, and check that the baseline is for this kind of node", Action::retest},
    {"*", "", "a result is worse than it should be, with no sign of the cause",
     "rerun the benchmark, then compare the node's settings with a healthy one's", Action::retest},
});

bool shows(const std::vector<std::string>& signs, std::string_view patterns) {
    for (const std::string& pattern : split(patterns, '|')) {
        if (std::ranges::any_of(signs,
                                [&](const std::string& sign) { return matches_pattern(pattern, sign); }))
            return true;
    }
    return patterns.empty();
}

/// Other faults of the kind `setup` are the fabric's services.
bool is_wrong_setting(const Finding& finding) {
    return finding.fault == FaultKind::setup && finding.action == Action::fix_setting;
}

const Cause& cause_of(std::span<const Finding> findings, const std::vector<std::size_t>& members) {
    std::vector<std::string> signs;
    for (const std::size_t member : members) {
        const Finding& finding = findings[member];
        const std::string_view symptom =
            finding.symptom == Symptom::outcome ? to_string(finding.outcome) : to_string(finding.symptom);
        const bool located = finding.symptom == Symptom::link && !finding.category.empty();
        signs.push_back(to_lower(std::string(symptom) + (located ? ':' + finding.category : "") + ' ' +
                                 finding.benchmark + '/' + finding.metric));
        if (finding.fault != FaultKind::none)
            signs.push_back("fault:" +
                            std::string(is_wrong_setting(finding) ? "setting" : to_string(finding.fault)));
    }
    return *std::ranges::find_if(causes, [&](const Cause& cause) {
        return shows(signs, cause.sign) && shows(signs, cause.second_sign);
    });
}

/// The cause and the cure of one device's findings, by their signs.
Problem explain_signs(std::span<const Finding> findings, std::vector<std::size_t> members) {
    // A warning can tell why a part is slow, but not why it failed.
    const bool is_hard =
        std::ranges::any_of(members, [&](std::size_t i) { return findings[i].outcome != Outcome::ok; });
    if (is_hard) {
        std::erase_if(members, [&](std::size_t i) {
            return findings[i].outcome == Outcome::ok && findings[i].against == Against::health &&
                   findings[i].symptom == Symptom::count;
        });
    }
    if (std::ranges::any_of(members, [&](std::size_t i) {
            return findings[i].outcome != Outcome::ok && !is_wrong_setting(findings[i]);
        }))
        std::erase_if(members, [&](std::size_t i) { return is_wrong_setting(findings[i]); });
    const Cause& cause = cause_of(findings, members);
    Action advised = Action::none;
    std::string setting;
    for (const std::size_t member : members) {
        advised = std::max(advised, findings[member].action);
        if (setting.empty()) setting = findings[member].setting;
    }
    if (!setting.empty() && !is_hard && std::max(advised, cause.action) <= Action::run_diagnostics)
        return {.cause = setting,
                .next_step = "raise it with `nvidia-smi --power-limit` or `amd-smi set --power-cap`",
                .action = Action::fix_setting};
    const bool is_usual = advised == Action::none || advised == cause.action;
    return {.cause = std::string(cause.cause),
            .next_step = std::string(is_usual ? cause.next_step : next_step_for(advised)),
            .action = is_usual ? cause.action : advised};
}

std::string_view cause_of_mark(FaultKind fault) {
    if (fault == FaultKind::corruption) return "it gives wrong results";
    return fault == FaultKind::lost ? "the GPU keeps falling off the bus" : "the GPU's memory is past repair";
}

/// A mark or a swap tells more than the signs do.
Problem explain(std::span<const Finding> findings, const std::vector<std::size_t>& members) {
    Problem problem = explain_signs(findings, members);
    const auto with = [&](auto has) {
        const auto member = std::ranges::find_if(members, [&](std::size_t i) { return has(findings[i]); });
        return member == members.end() ? nullptr : &findings[*member];
    };
    if (const Finding* mark = with([](const Finding& one) { return one.marks_part; })) {
        problem = {.cause = std::string(cause_of_mark(mark->fault)),
                   .next_step = std::string(replacing_step),
                   .action = Action::replace_part};
    }
    const Finding* swapped = with([](const Finding& one) { return one.swap != Swap::none; });
    if (swapped == nullptr) return problem;
    problem.swap = swapped->swap;
    const bool followed = swapped->swap == Swap::followed_part;
    problem.cause += followed
                         ? "; the fault followed the part from " + swapped->swapped_from
                         : "; the fault stayed with the slot, where " + swapped->swapped_from + " had it too";
    // These already say what to mend.
    if (problem.action == Action::fix_setting ||
        (!followed && (problem.action == Action::check_cooling || problem.action == Action::check_power)))
        return problem;
    problem.next_step = followed
                            ? std::string(replacing_step)
                            : "have the slot repaired: its riser or baseboard, its power and its cooling";
    problem.action = followed ? Action::replace_part : Action::reseat;
    return problem;
}

/// GPUs seldom fail together by themselves.
void blame_node_for_common_fall(std::span<const Finding> findings, Problem& problem) {
    const auto is_unmarked_fall = [&](std::size_t i) {
        return findings[i].fault == FaultKind::lost && findings[i].action != Action::reset_gpu &&
               !findings[i].marks_part;
    };
    if (problem.devices.size() < 2 || problem.action != Action::reboot ||
        std::ranges::none_of(problem.findings, is_unmarked_fall))
        return;
    problem.cause = "several GPUs fell off the bus together, so the fault is the node's";
    problem.next_step =
        "power-cycle the node; if they fall again, check its baseboard, PCIe switches and power";
}

void add_part(const Finding& finding, std::vector<Problem::Part>& parts) {
    if (finding.device_id.empty() && finding.serial.empty()) return;
    const Problem::Part part{finding.device, finding.device_id, finding.serial};
    if (std::ranges::count(parts, part.device_id, &Problem::Part::device_id) == 0) parts.push_back(part);
}

/// The device that each bad finding points at. A link goes to the end that has more trouble.
std::map<std::string, std::vector<std::size_t>, NaturalLess> by_device(std::span<const Finding> findings) {
    std::map<std::string, std::set<std::string>> troubles;
    for (const Finding& finding : findings) {
        if (!finding.is_bad() || is_drift(finding)) continue;
        troubles[finding.device].insert(finding.peer);
        if (!finding.peer.empty()) troubles[finding.peer].insert(finding.device);
    }
    std::map<std::string, std::vector<std::size_t>, NaturalLess> members;
    for (std::size_t i = 0; i < findings.size(); ++i) {
        const Finding& finding = findings[i];
        if (!finding.is_bad() || is_drift(finding) || is_node_health(finding.benchmark)) continue;
        const bool link = !finding.peer.empty() && !finding.device.empty();
        members[link && troubles[finding.peer].size() > troubles[finding.device].size() ? finding.peer
                                                                                        : finding.device]
            .push_back(i);
    }
    // One bad device slows whatever the node's devices do together.
    if (members.size() == 2 && members.contains("")) {
        std::vector<std::size_t>& device = members.rbegin()->second;
        std::erase_if(members[""], [&](std::size_t i) {
            const bool follows =
                findings[i].symptom != Symptom::outcome && findings[i].symptom != Symptom::link &&
                !findings[i].benchmark.starts_with("cpu") && !findings[i].benchmark.starts_with("storage");
            if (follows) device.push_back(i);
            return follows;
        });
        if (members[""].empty()) members.erase("");
    }
    return members;
}

}  // namespace

std::vector<Problem> diagnose(std::span<const Finding> findings) {
    std::vector<Problem> problems;
    for (const auto& [device, members] : by_device(findings)) {
        Problem own = explain(findings, members);
        auto problem = std::ranges::find_if(problems, [&](const Problem& other) {
            return other.cause == own.cause && other.action == own.action;
        });
        if (problem == problems.end()) problem = problems.insert(problem, std::move(own));
        for (const std::size_t member : members) {
            if (findings[member].device == device) add_part(findings[member], problem->parts);
        }
        if (!device.empty()) problem->devices.push_back(device);
        problem->findings.insert(problem->findings.end(), members.begin(), members.end());
    }
    // These name no device, and a fan has nothing to do with a disk.
    for (std::size_t i = 0; i < findings.size(); ++i) {
        if (!findings[i].is_bad() || !is_node_health(findings[i].benchmark)) continue;
        Problem own = explain_node_fault(findings[i]);
        auto problem = std::ranges::find(problems, own.cause, &Problem::cause);
        if (problem == problems.end()) problem = problems.insert(problem, std::move(own));
        problem->findings.push_back(i);
    }
    for (Problem& problem : problems) {
        std::ranges::sort(problem.findings);
        blame_node_for_common_fall(findings, problem);
    }
    place_drift(findings, problems);
    std::ranges::sort(problems, {}, [](const Problem& problem) { return problem.findings[0]; });
    return problems;
}

void reconsider(NodeVerdict& node) {
    std::ranges::stable_sort(node.findings, std::greater{},
                             [](const Finding& one) { return std::pair(!is_drift(one), one.severity); });
    node.verdict = verdict_of(node.findings);
    node.problems = diagnose(node.findings);
}

}  // namespace fleetvet::validator
