#include "fleet/reporting/repeat_command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "agent/benchmarks/catalogue.hpp"
#include "core/base/json_text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/launchers/client.hpp"

namespace fleetvet::fleet {
namespace {

/// A suite of that entry alone. JSON is YAML too.
std::string suite_text(const agent::SuiteEntry& entry) {
    nlohmann::json one{{"name", entry.name}};
    if (!entry.command.empty()) one["command"] = entry.command;
    if (!entry.format.empty()) one["format"] = entry.format;
    if (!entry.parameters.empty()) one["params"] = entry.parameters;
    one["timeout"] = fmt::format("{}s", std::chrono::ceil<std::chrono::seconds>(entry.timeout).count());
    return dump_json(nlohmann::json{{"benchmarks", nlohmann::json::array({one})}});
}

/// As a night ran it, if that is known, or else as the first of `suites` has it.
const agent::SuiteEntry* entry_of(const std::string& benchmark, const SuiteVersion::Benchmark* ran,
                                  std::span<const agent::Suite> suites) {
    for (const agent::Suite& suite : suites) {
        const auto entry = std::ranges::find(suite.entries, benchmark, &agent::SuiteEntry::name);
        if (entry == suite.entries.end()) continue;
        if (ran == nullptr || ran->definition.empty() ||
            version_of(suite).benchmarks[benchmark].definition == ran->definition)
            return &*entry;
    }
    return nullptr;
}

}  // namespace

std::string repeat_command(const Finding& finding, const std::string& node, const SuitesInForce& nights,
                           std::span<const agent::Suite> suites) {
    const std::string& benchmark = finding.benchmark;
    if (finding.symptom == Symptom::link)
        return shell_line(
            {"fleetvet", "scan", "--benchmark", benchmark, "--nodes", node + ",PEER1,PEER2,PEER3"});
    const SuiteVersion::Benchmark* ran = nights.run_at(finding.time, benchmark);
    const agent::SuiteEntry* entry = entry_of(benchmark, ran, suites);
    const bool is_ours = agent::find_benchmark(benchmark) != nullptr || is_monitor(benchmark);
    if (entry == nullptr && !is_ours) {
        if (ran == nullptr || ran->definition.empty()) return "";
        return "# its suite has changed since; it ran as: " + ran->definition;
    }
    const bool needs_suite = entry != nullptr && (!entry->command.empty() || !entry->parameters.empty());
    std::string run = needs_suite ? "fleetvet run --no-store --suite ./repeat.yaml"
                                  : shell_line({"fleetvet", "run", "--no-store", "--only", benchmark});
    // A wrong result comes and goes.
    if (finding.fault == FaultKind::corruption)
        run = fmt::format("for i in $(seq 100); do {} || break; done", run);
    if (!needs_suite) return run;
    return fmt::format("{} > repeat.yaml\n{}", shell_line({"printf", "%s\\n", suite_text(*entry)}), run);
}

}  // namespace fleetvet::fleet
