#include "validator/detect/outcomes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/telemetry.hpp"
#include "validator/detect/health_warnings.hpp"
#include "validator/detect/marked_parts.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

struct Standing {
    const Snapshot* snapshot = nullptr;
    std::uint32_t index = 0;
    std::uint32_t line = 0;
    bool repeated = false;

    [[nodiscard]] const Series& series() const { return snapshot->series(index); }

    /// Older records and other tools' name no kind, but quote CUDA.
    [[nodiscard]] bool is_crash() const {
        const Snapshot::Remark& remark = snapshot->remark(index);
        return series().outcome == Outcome::error &&
               (remark.fault == FaultKind::none ? fault_in_message(remark.detail) : remark.fault) ==
                   FaultKind::crash;
    }

    /// Whether it cut its run short, for a reason that only a repeat lays at the device's door.
    [[nodiscard]] bool broke_off() const { return series().outcome == Outcome::timeout || is_crash(); }
};

/// The records of one run may each have a time of their own, and need not name the run.
bool same_run(const Snapshot& a, const Snapshot& b) {
    const bool anonymous = a.run.empty() && (a.time == unknown_time || b.time == unknown_time);
    if (anonymous) return &a == &b;
    return a.run == b.run && std::chrono::abs(a.time - b.time) < std::chrono::hours{a.run.empty() ? 1 : 12};
}

bool replaces_part(const Snapshot& later, const Standing& bad) {
    return has_other_part(later, *bad.snapshot, bad.series().device);
}

/// Whether `later`, a snapshot of the same node, settles what went wrong in `bad`.
bool settles(const Snapshot& later, const Standing& bad, bool metric_is_measured) {
    const Series& of = bad.series();
    if (replaces_part(later, bad)) return true;
    // What a run measured does not make up for what the same run could not, unless it is that very thing.
    const bool in_its_run = !later.run.empty() && later.run == bad.snapshot->run;
    return std::ranges::any_of(*later.layout, [&](const auto& series) {
        if (series->benchmark != of.benchmark) return false;
        const bool same_thing =
            series->metric == of.metric && series->device == of.device && series->peer == of.peer;
        if (series->outcome == Outcome::unsupported) {
            return same_thing && of.outcome != Outcome::failed &&
                   (of.outcome != Outcome::unsupported || series->required != of.required);
        }
        if (series->outcome != Outcome::ok) return false;
        // The sources of the node's health are read one by one, and none speaks for another.
        if (metric_is_measured || (is_node_health(of.benchmark) && of.outcome == Outcome::failed))
            return same_thing ||
                   (series->metric == of.metric && of.device.empty() && of.peer.empty() && !in_its_run);
        return !in_its_run && (of.device.empty() || series->device == of.device) &&
               (of.peer.empty() || series->peer == of.peer);
    });
}

/// The node's outcomes other than `ok`, newest first.
std::vector<Standing> bad_outcomes(const FleetIndex& fleet, const FleetIndex::Node& node) {
    std::vector<Standing> all;
    for (const Snapshot& snapshot : node.with_stale) {
        if (snapshot.time < fleet.rules().since) continue;
        const std::span<const FleetIndex::Key> keys = fleet.keys(snapshot);
        for (std::uint32_t index = 0; index < keys.size(); ++index) {
            if (keys[index].column == FleetIndex::none) all.push_back({&snapshot, index, keys[index].line});
        }
    }
    return all;
}

/// Whether both are timeouts, or both crashes, of one benchmark on one device in different runs. It need not
/// break off at the same metric each time.
bool broke_off_again(const Standing& later, const Standing& earlier) {
    const Series& a = later.series();
    const Series& b = earlier.series();
    return a.outcome == b.outcome && a.benchmark == b.benchmark && a.device == b.device && a.peer == b.peer &&
           later.broke_off() && earlier.broke_off() && !same_run(*later.snapshot, *earlier.snapshot);
}

/// Whether the crash is the device's own: most of the devices that ran the benchmark beside it passed, or,
/// where it has no sibling, other nodes do. A crash between two devices may be either's.
bool crashed_alone(const Standing& crash, const FleetIndex::Node& node,
                   const BenchmarkPresence& benchmark_presence) {
    const Series& of = crash.series();
    if (of.device.empty() || !of.peer.empty()) return false;
    std::map<std::string_view, bool> passed;
    for (const Snapshot& snapshot : node.snapshots) {
        if (!same_run(snapshot, *crash.snapshot)) continue;
        for (const auto& series : *snapshot.layout) {
            if (series->benchmark != of.benchmark || series->device.empty() || !series->peer.empty() ||
                series->outcome == Outcome::unsupported)
                continue;
            passed.try_emplace(series->device, true).first->second &= series->outcome == Outcome::ok;
        }
    }
    if (passed.size() == 1) return benchmark_presence.peers_have(node.cohort, of.benchmark, node.name);
    const auto passes = std::ranges::count_if(passed, [](const auto& device) { return device.second; });
    return 2 * passes >= std::ssize(passed);
}

std::vector<Standing> standing_outcomes(const FleetIndex& fleet, const FleetIndex::Node& node,
                                        const BenchmarkPresence& benchmark_presence) {
    const std::vector<Standing> all = bad_outcomes(fleet, node);
    std::vector<Standing> standing;
    std::map<std::pair<std::uint32_t, Outcome>, std::size_t> by_line;
    for (const Standing& bad : all) {
        const Snapshot& snapshot = *bad.snapshot;
        const bool measured =
            benchmark_presence.has_metric(node.cohort, bad.series().benchmark, bad.series().metric);
        const auto settled = [&](const Snapshot& later) {
            if (same_attempt(later, snapshot) || !settles(later, bad, measured)) return false;
            // What a run measured before it broke off too settles nothing.
            return replaces_part(later, bad) || std::ranges::none_of(all, [&](const Standing& other) {
                       return broke_off_again(other, bad) && same_run(*other.snapshot, later) &&
                              later.time <= other.snapshot->time;
                   });
        };
        const bool of_log = reads_whole_log(bad.series().benchmark);
        const auto read_again = [&](const Snapshot& later) {
            return reads_again(later, snapshot, bad.series().benchmark);
        };
        if (of_log ? std::ranges::any_of(node.with_stale, read_again)
                   : std::any_of(node.with_stale.data(), &snapshot, settled))
            continue;
        if (bad.broke_off()) {
            const auto again = std::ranges::find_if(
                standing, [&](const Standing& later) { return broke_off_again(later, bad); });
            if (again != standing.end()) {
                again->repeated = true;
                continue;
            }
        }
        const auto [first, added] = by_line.try_emplace({bad.line, bad.series().outcome}, standing.size());
        if (added) {
            standing.push_back(bad);
        } else if (!of_log && !same_attempt(*standing[first->second].snapshot, snapshot) &&
                   standing[first->second].is_crash() == bad.is_crash()) {
            standing[first->second].repeated = true;
        }
    }
    return standing;
}

/// Whether the node once measured what `bad` is about. That result would otherwise go on vouching for it.
bool was_measured(const FleetIndex::Node& node, const Standing& bad) {
    const Series& of = bad.series();
    return std::ranges::any_of(node.snapshots, [&](const Snapshot& earlier) {
        return earlier.precedes(*bad.snapshot) && !same_run(earlier, *bad.snapshot) &&
               std::ranges::any_of(*earlier.layout, [&](const auto& series) {
                   return series->outcome == Outcome::ok && series->benchmark == of.benchmark &&
                          (of.metric.empty() || series->metric == of.metric) &&
                          (of.device.empty() || series->device == of.device) && series->peer == of.peer;
               });
    });
}

std::optional<Finding> finding_for(const Standing& bad, const FleetIndex::Node& node,
                                   const BenchmarkPresence& benchmark_presence,
                                   const JudgementSettings& settings) {
    const std::uint32_t cohort = node.cohort;
    const Series& of = bad.series();
    Finding finding = finding_about(*bad.snapshot, bad.index, Symptom::outcome, Against::health);
    finding.severity = Verdict::inconclusive;
    finding.confirmed = bad.repeated;
    std::string what;
    switch (of.outcome) {
        case Outcome::failed:
            finding.severity = Verdict::defective;
            what = "failed";
            break;
        case Outcome::timeout:
            what = bad.repeated ? "timed out again" : "timed out";
            if (bad.repeated && benchmark_presence.peers_have(cohort, of.benchmark, bad.snapshot->node)) {
                finding.severity = Verdict::defective;
                what += ", while other nodes finish it";
            }
            break;
        case Outcome::unsupported:
            if (reads_whole_log(of.benchmark)) {
                if (!settings.needs_kernel_log) return std::nullopt;
                what = "has no kernel log to read, which only `kernel_log: optional` in the config accepts";
                break;
            }
            if (is_node_health(of.benchmark)) {
                if (!benchmark_presence.most_have(cohort, of.benchmark, of.metric)) return std::nullopt;
                what = "is not read here, though most of the cohort has it";
                break;
            }
            if (!of.required && !benchmark_presence.most_have(cohort, of.benchmark)) return std::nullopt;
            // A part that never was measured here is left to the search for missing results.
            if (!of.required && !(of.metric.empty() && of.device.empty()) && !was_measured(node, bad))
                return std::nullopt;
            what = of.required ? "is required, but unsupported here"
                               : "is unsupported here, though the cohort has it";
            break;
        case Outcome::busy: what = "was not measured, because the device is in use"; break;
        default:
            what = "was not measured, because the tool or its set-up broke";
            if (!bad.is_crash()) break;
            finding.fault = FaultKind::crash;
            what = bad.repeated ? "crashed again" : "crashed";
            if (bad.repeated && crashed_alone(bad, node, benchmark_presence)) {
                finding.severity = Verdict::defective;
                what += ", while other GPUs pass";
            }
    }
    const std::string& detail = bad.snapshot->remark(bad.index).detail;
    finding.message = subject_of(finding) + ' ' + what + (detail.empty() ? "" : ": " + detail);
    return finding;
}

/// Nodes that fail one benchmark for different reasons share nothing.
using Reason = std::pair<std::string, FaultKind>;

Reason reason_of(const Finding& finding) {
    return {finding.benchmark, finding.fault == FaultKind::other ? FaultKind::none : finding.fault};
}

bool is_parts_own(const Finding& finding) {
    return is_fault_of_part(finding.benchmark, finding.metric, finding.fault);
}

bool may_be_the_test(const Finding& finding) {
    return !is_parts_own(finding) &&
           (finding.severity == Verdict::defective || finding.outcome == Outcome::timeout);
}

/// One bad part that has been tried in several nodes says nothing of the test.
bool is_of_marked_part(const Finding& finding, const FleetIndex& fleet) {
    return finding.fault == FaultKind::corruption && !finding.device_id.empty() &&
           std::ranges::any_of(fleet.rules().marks, [&](const PartMark& mark) {
               return mark.is_followed && mark.fault.fault == finding.fault &&
                      mark.fault.device_id == finding.device_id;
           });
}

/// The first of the runs up to `failure` that have all ended as it did. `past` is oldest first.
Time onset_of(const Finding& failure, const std::vector<Snapshot>& past) {
    const auto has = [&](const Snapshot& snapshot, Outcome outcome) {
        return std::ranges::any_of(*snapshot.layout, [&](const auto& series) {
            return series->outcome == outcome && series->benchmark == failure.benchmark;
        });
    };
    Time onset = failure.time;
    for (const Snapshot& snapshot : std::views::reverse(past)) {
        // A run's passes and its failures lie in different snapshots.
        const auto fails_it = [&](const Snapshot& other) {
            return same_run(other, snapshot) && has(other, failure.outcome);
        };
        if (snapshot.time >= onset) continue;
        if (has(snapshot, failure.outcome)) {
            onset = snapshot.time;
        } else if (has(snapshot, Outcome::ok) && std::ranges::none_of(past, fails_it)) {
            break;
        }
    }
    return onset;
}

/// `failing` has each node's latest such finding.
std::optional<SharedFault> shared_by(const std::map<std::uint32_t, const Finding*>& failing,
                                     std::span<const BenchmarkPresence::Run> runs, const FleetIndex& fleet,
                                     const PastSource& past) {
    std::vector<Witness> witnesses;
    for (const auto& [node, finding] : failing) witnesses.push_back({node, finding->time, finding->time});
    for (const BenchmarkPresence::Run& run : runs) {
        if (!failing.contains(run.node)) witnesses.push_back({run.node, run.time});
    }
    std::optional<SharedFault> shared = find_shared_fault(witnesses, fleet.rules().suites);
    if (!shared || !past || shared->of == witnesses.size()) return shared;
    for (Witness& witness : std::span(witnesses).first(failing.size()))
        witness.onset =
            onset_of(*failing.at(witness.node), past(fleet.nodes()[witness.node].name, Steps::skip));
    return find_shared_fault(witnesses, fleet.rules().suites);
}

void blame_failing_tests(const FleetIndex& fleet, const BenchmarkPresence& benchmark_presence,
                         std::uint32_t cohort_id, const PastSource& past, OutcomeFindings& found) {
    const FleetIndex::Cohort& cohort = fleet.cohorts()[cohort_id];
    std::map<Reason, std::map<std::uint32_t, const Finding*>> failing;
    for (const std::uint32_t node : cohort.nodes) {
        for (const Finding& finding : found.by_node[node]) {
            if (may_be_the_test(finding) && !is_of_marked_part(finding, fleet) &&
                finding.time >= fleet.nodes()[node].snapshots.back().time)
                failing[reason_of(finding)].try_emplace(node, &finding);
        }
    }
    for (const auto& [reason, nodes] : failing) {
        const std::string& benchmark = reason.first;
        const auto fault = shared_by(nodes, benchmark_presence.runs(cohort_id, benchmark), fleet, past);
        if (!fault) continue;
        const auto shares = [&, &common = reason](const Finding& one) {
            return reason_of(one) == common && !is_parts_own(one);
        };
        for (const std::uint32_t node : fault->earlier_nodes) {
            for (Finding& finding : found.by_node[node]) finding.is_shared |= shares(finding);
        }
        FleetFinding shared{FleetFinding::Kind::failing_test, cohort.name, benchmark};
        for (const std::uint32_t node : fault->nodes) {
            if (fault->is_proven()) shared.nodes.push_back(fleet.nodes()[node].name);
            for (Finding& finding : found.by_node[node]) {
                if (!shares(finding)) continue;
                finding.is_shared = true;
                if (fault->is_proven()) finding.severity = Verdict::inconclusive;
            }
        }
        shared.message = fmt::format(
            "{} fails or hangs on {} of the {} of {} that ran it{}, so the test or a shared setting is the "
            "likely cause and no node is blamed",
            benchmark, shared.nodes.size(), counted(fault->of, "node"), cohort_phrase(cohort.name),
            fault->of < cohort.nodes.size() ? " lately" : "");
        if (reason.second != FaultKind::none)
            shared.message += fmt::format("; they share the fault '{}'", to_string(reason.second));
        if (!shared.nodes.empty()) found.fleet.push_back(std::move(shared));
    }
}

}  // namespace

bool is_fault_of_part(std::string_view benchmark, std::string_view metric, FaultKind fault) {
    if (is_node_health(benchmark))
        return fault != FaultKind::none && !metric.empty() && !may_be_of_surroundings(metric);
    return (fault == FaultKind::memory || fault == FaultKind::lost) &&
           (benchmark == gpu_health_monitor || reads_whole_log(benchmark) || is_telemetry(benchmark));
}

OutcomeFindings judge_outcomes(const FleetIndex& fleet, const BenchmarkPresence& benchmark_presence,
                               const PastSource& past) {
    OutcomeFindings found{std::vector<std::vector<Finding>>(fleet.nodes().size()), {}, PortUse(fleet)};
    const PortUse& ports = found.ports;
    found.fleet = ports.notes();
    parallel_for(fleet.nodes().size(), [&](std::size_t i) {
        const FleetIndex::Node& node = fleet.nodes()[i];
        found.by_node[i] = ports.absences(node.name);
        for (const Standing& bad : standing_outcomes(fleet, node, benchmark_presence)) {
            const Series& of = bad.series();
            if (tells_of_dark_port(of.benchmark, of.metric, of.outcome) &&
                ports.is_unused(node.name, of.device))
                continue;
            std::optional<Finding> finding = finding_for(bad, node, benchmark_presence, fleet.settings());
            if (!finding) continue;
            if (is_rdma_benchmark(of.benchmark) &&
                ports.is_given_up(node.name, of.device, bad.snapshot->time, fleet.rules().roster))
                continue;
            // An archive has no suite to say that a benchmark is no longer wanted.
            const bool stands_when_stale =
                finding->severity == Verdict::defective &&
                (fleet.rules().is_archive ||
                 benchmark_presence.is_still_run(static_cast<std::uint32_t>(i), finding->benchmark));
            if (bad.snapshot < node.stale().data() || stands_when_stale)
                found.by_node[i].push_back(std::move(*finding));
        }
    });
    for (std::uint32_t cohort = 0; cohort < fleet.cohorts().size(); ++cohort)
        blame_failing_tests(fleet, benchmark_presence, cohort, past, found);
    add_marked_parts(fleet, found.by_node);
    return found;
}

}  // namespace fleetvet::validator
