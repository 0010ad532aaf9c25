#include "validator/attribute/shared_falls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/results/storage_target.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

using ByNode = std::map<std::uint32_t, std::vector<Candidate*>>;

/// The candidates of one benchmark in one cohort, by column.
using ByColumn = std::map<std::uint32_t, ByNode>;

std::optional<SharedFault> shared_in(const FleetIndex& fleet, std::span<const BenchmarkPresence::Run> runs,
                                     const ByNode& flagged) {
    if (flagged.size() < 2) return std::nullopt;
    std::vector<Witness> witnesses;
    for (const BenchmarkPresence::Run& run : runs) {
        Witness& witness = witnesses.emplace_back(Witness{run.node, run.time});
        if (const auto own = flagged.find(run.node); own != flagged.end())
            witness.onset = std::ranges::min(own->second, {}, &Candidate::onset)->onset;
    }
    return find_shared_fault(witnesses, fleet.rules().suites);
}

/// The one at the median depth.
const Candidate& typical_of(const SharedFault& shared, const ByNode& flagged) {
    std::vector<const Candidate*> all;
    for (const std::uint32_t node : shared.nodes)
        all.push_back(std::ranges::min(flagged.at(node), {}, &Candidate::gap));
    std::ranges::stable_sort(all, {}, &Candidate::gap);
    return *all[all.size() / 2];
}

/// A cause seldom moves all of a benchmark's metrics, or all devices, alike. A device that is far worse than
/// the rest has a fault of its own too.
void excuse(const SharedFault& shared, const Candidate& typical, const ByColumn& columns) {
    const double deepest = typical.gap - std::max(typical.tolerance, std::abs(typical.gap) / 2);
    for (const auto& [column, flagged] : columns) {
        for (const auto& [node, candidates] : flagged) {
            if (!std::ranges::binary_search(shared.nodes, node) &&
                !std::ranges::binary_search(shared.earlier_nodes, node))
                continue;
            for (Candidate* one : candidates) {
                Finding& finding = one->finding;
                if (finding.is_shared || one->gap < deepest) continue;
                finding.is_shared = true;
                if (one->onset < shared.since || !shared.is_proven() || !typical.finding.since ||
                    finding.severity != Verdict::defective)
                    continue;
                finding.severity = Verdict::inconclusive;
                finding.message += ", like most of the nodes that were measured with it";
            }
        }
    }
}

FleetFinding describe(const FleetIndex& fleet, const SharedFault& shared, const Candidate& typical) {
    const Criterion& names = fleet.columns()[typical.column].blank;
    FleetFinding finding{FleetFinding::Kind::change, names.cohort, names.benchmark, names.metric};
    for (const std::uint32_t node : shared.nodes) finding.nodes.push_back(fleet.nodes()[node].name);
    finding.deviation = typical.finding.deviation;
    finding.since = typical.finding.since;
    finding.message = fmt::format(
        "{} of the {} nodes of {} that were measured lately fell together, by {} on {}/{}. No node is "
        "blamed for that; measure more of the cohort, or find what these share",
        shared.nodes.size(), shared.of, cohort_phrase(names.cohort),
        format_percent(finding.deviation.value_or(0)), names.benchmark, names.metric);
    return finding;
}

}  // namespace

std::vector<FleetFinding> excuse_shared_falls(const FleetIndex& fleet,
                                              const BenchmarkPresence& benchmark_presence, Time accepted_at,
                                              std::span<NodeEvidence> nodes) {
    std::map<std::pair<std::uint32_t, std::string_view>, ByColumn> benchmarks;
    for (NodeEvidence& node : nodes) {
        for (Candidate& one : node.candidates) {
            const FleetIndex::MetricGroup& column = fleet.columns()[one.column];
            // Storage has targets to blame, and a rule of its own for that.
            if ((one.finding.confirmed || !one.needs_repeat) && !is_storage_benchmark(column.blank.benchmark))
                benchmarks[{column.cohort, column.blank.benchmark}][one.column][one.sample.node].push_back(
                    &one);
        }
    }
    std::vector<FleetFinding> findings;
    for (const auto& [which, columns] : benchmarks) {
        std::optional<FleetFinding> worst;
        std::vector<std::string> metrics;
        for (const auto& [column, flagged] : columns) {
            const Criterion& names = fleet.columns()[column].blank;
            const auto shared =
                shared_in(fleet, benchmark_presence.runs(which.first, names.benchmark), flagged);
            if (!shared) continue;
            const Candidate& typical = typical_of(*shared, flagged);
            excuse(*shared, typical, columns);
            if (!shared->is_proven() || !typical.finding.since) continue;
            metrics.push_back(names.benchmark + '/' + names.metric);
            if (worst && worst->deviation <= typical.finding.deviation) continue;
            worst = describe(fleet, *shared, typical);
            if (shared->since > accepted_at &&
                severity_of(typical.gap, fleet.settings().alpha) == Verdict::defective)
                worst->severity = Verdict::defective;
        }
        if (!worst) continue;
        worst->metrics = std::move(metrics);
        findings.push_back(std::move(*worst));
    }
    return findings;
}

}  // namespace fleetvet::validator
