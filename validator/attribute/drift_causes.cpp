#include "validator/attribute/drift_causes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"

namespace fleetvet::validator {
namespace {

bool is_any_of(const std::string& name, std::initializer_list<std::string_view> patterns) {
    const std::string lower = to_lower(name);
    return std::ranges::any_of(patterns, [&](std::string_view one) { return matches_pattern(one, lower); });
}

/// Only what cannot be is ruled out, since imported settings and benchmarks have any names.
bool can_slow(const Finding& drift, const Finding& slow) {
    if (is_any_of(drift.metric,
                  {"persistence", "*cmdline:console", "*cmdline:quiet", "*cmdline:splash", "*cmdline:rhgb",
                   "*cmdline:loglevel", "*cmdline:crashkernel", "*cmdline:panic"}))
        return false;
    const bool is_of_transfers =
        is_any_of(drift.metric, {"mtu", "rdma-*", "mlx*", "*peermem", "*nccl*", "acs"});
    const bool is_of_gpu =
        is_any_of(drift.metric, {"vbios", "ecc", "persistence", "power_limit", "nvidia-*", "amdgpu-*",
                                 "*-partition", "vram", "cu*", "env:*", "*peermem", "acs"});
    if (is_of_transfers &&
        is_any_of(slow.benchmark, {"*gemm*", "gpu-memory", "gpu-burn", "cpu-*", "*stream"}))
        return false;
    if (is_of_gpu && is_any_of(slow.benchmark, {"cpu-*", "storage-*", "tcp", "fio", "iperf*"})) return false;
    // A transfer between a GPU and a card bears the name of only one of them.
    return drift.device.empty() || slow.device.empty() || drift.device == slow.device ||
           drift.device == slow.peer ||
           (is_of_transfers && drift.device.starts_with("gpu") != slow.device.starts_with("gpu"));
}

/// A failure, a warning, a narrow link or a swap tells more of the cause than a setting does.
bool is_only_slow(std::span<const Finding> findings, const Problem& problem) {
    return problem.swap == Swap::none && std::ranges::all_of(problem.findings, [&](std::size_t i) {
               const Finding& one = findings[i];
               return one.is_of_speed() && !is_monitor(one.benchmark) && one.category != "cable";
           });
}

/// Those that can slow any of the problem's results.
std::vector<std::size_t> causes_of(std::span<const Finding> findings, const Problem& problem,
                                   const std::vector<std::size_t>& drifts) {
    if (!is_only_slow(findings, problem)) return {};
    std::set<std::size_t> causes;
    for (const std::size_t slow : problem.findings) {
        for (const std::size_t drift : drifts) {
            if (can_slow(findings[drift], findings[slow])) causes.insert(drift);
        }
    }
    return {causes.begin(), causes.end()};
}

std::string differences_in(std::span<const Finding> findings, const std::vector<std::size_t>& drifts,
                           const Problem& problem) {
    constexpr std::size_t most_told = 3;
    std::vector<std::string> told;
    std::set<std::string_view> settings;
    for (const std::size_t i : drifts) {
        const Finding& drift = findings[i];
        if (!settings.insert(drift.metric).second || settings.size() > most_told) continue;
        const bool is_plain = drift.device.empty() || problem.devices == std::vector{drift.device};
        told.push_back(is_plain && !drift.setting.empty() ? drift.setting : drift.message);
    }
    if (settings.size() > most_told) told.push_back(fmt::format("and {} more", settings.size() - most_told));
    return join(told, "; ");
}

void name_as_cause(std::span<const Finding> findings, const std::vector<std::size_t>& drifts,
                   Problem& problem) {
    // A low power limit is named already, with the command that raises it.
    const bool is_told = std::ranges::any_of(
        problem.findings, [&](std::size_t i) { return findings[i].setting == problem.cause; });
    if (!is_told) {
        problem.cause = "slow, and the likely cause is that " + differences_in(findings, drifts, problem);
        problem.next_step = "set that as the cohort has it; if it stays slow, " + problem.next_step;
        problem.action = Action::fix_setting;
    }
    problem.findings.insert(problem.findings.end(), drifts.begin(), drifts.end());
}

void add_own_problems(std::span<const Finding> findings, const std::vector<std::size_t>& drifts,
                      std::vector<Problem>& problems) {
    std::map<bool, Problem> by_scope;  // the node's, and its devices'
    for (const std::size_t i : drifts) {
        const Finding& drift = findings[i];
        Problem& problem = by_scope[!drift.device.empty()];
        problem.findings.push_back(i);
        if (drift.device.empty() || std::ranges::count(problem.devices, drift.device) > 0) continue;
        problem.devices.push_back(drift.device);
        if (!drift.device_id.empty()) problem.parts.push_back({drift.device, drift.device_id, drift.serial});
    }
    for (auto& [is_of_devices, problem] : by_scope) {
        problem.cause = "it is set up unlike its cohort";
        problem.next_step =
            fmt::format("set it as the others have it, or accept it with `fleetvet node waive --setting {}`",
                        findings[problem.findings[0]].metric);
        problem.action = Action::fix_setting;
        problems.push_back(std::move(problem));
    }
}

}  // namespace

void place_drift(std::span<const Finding> findings, std::vector<Problem>& problems) {
    std::vector<std::size_t> drifts;
    for (std::size_t i = 0; i < findings.size(); ++i) {
        if (is_drift(findings[i])) drifts.push_back(i);
    }
    if (drifts.empty()) return;
    std::vector<std::size_t> unplaced = drifts;
    for (Problem& problem : problems) {
        const std::vector<std::size_t> causes = causes_of(findings, problem, drifts);
        if (causes.empty()) continue;
        name_as_cause(findings, causes, problem);
        std::erase_if(unplaced, [&](std::size_t i) { return std::ranges::count(causes, i) > 0; });
    }
    add_own_problems(findings, unplaced, problems);
}

}  // namespace fleetvet::validator
