#include "fleet/acceptance/round_review.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/storage_target.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "history/results/result_sweep.hpp"
#include "history/results/results.hpp"
#include "validator/attribute/cohort_findings.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/detect/unused_ports.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

/// What one node has sent in the round.
struct RoundResults {
    Time first = Time::max();     ///< By the node's clock.
    std::vector<Finding> events;  ///< Its failures, timeouts and crashes.
};

class RoundReviewer {
public:
    RoundReviewer(FleetView& view, const MeasuredRound& round)
        : view_(view),
          round_(round),
          delivery_(view.options().delivery.value()),
          entries_(select_entries(round.run_spec.suite, round.run_spec.only)) {}

    RoundReview review(Judgement judgement) {
        if (has_results(view_.store())) read_results();
        std::map<std::string, NodeVerdict, NaturalLess> verdicts;
        for (const std::string& node : delivery_.nodes) verdicts[node].node = node;
        for (NodeVerdict& node : judgement.nodes) verdicts[node.node] = std::move(node);
        std::erase_if(judgement.findings, [&](const FleetFinding& one) { return !is_of_round(one); });
        for (FleetFinding& finding : judgement.findings) weigh_for_delivery(finding, verdicts);
        review_.judgement.findings = std::move(judgement.findings);
        for (auto& [name, node] : verdicts) {
            const bool was_stopped = std::ranges::any_of(node.findings, is_certain_defect);
            drop_repeats(node);
            for (Finding& event : results_[name].events) add_event(node, std::move(event));
            add_gaps(node, was_stopped);
            validator::reconsider(node);
            review_.judgement.nodes.push_back(std::move(node));
        }
        return std::move(review_);
    }

private:
    void read_results() {
        const validator::FleetIndex& fleet = view_.index();
        const validator::PortUse ports(fleet);
        sweep_stored_after(
            view_.store(), round_.snapshot_before, delivery_.nodes, [&](const Snapshot& snapshot) {
                // A node's spool may have kept it from before the burn-in.
                if (snapshot.time < delivery_.started - max_clock_skew) return;
                RoundResults& own = results_[snapshot.node];
                own.first = std::min(own.first, snapshot.time);
                review_.layouts.insert(snapshot.layout);
                for (std::size_t i = 0; i < snapshot.size(); ++i) {
                    const Series& of = snapshot.series(i);
                    if (!review_.has_measured && (of.outcome == Outcome::ok || of.outcome == Outcome::failed))
                        review_.has_measured = !is_monitor(of.benchmark) || entries_.empty();
                    if (of.outcome == Outcome::ok || is_excused(snapshot, of, fleet, ports)) continue;
                    if (std::optional<Finding> event = event_in(snapshot, i))
                        own.events.push_back(std::move(*event));
                }
            });
    }

    /// What the validator lays at no node's door: a port that is not in use, and a result between two nodes.
    static bool is_excused(const Snapshot& snapshot, const Series& of, const validator::FleetIndex& fleet,
                           const validator::PortUse& ports) {
        if (validator::tells_of_dark_port(of.benchmark, of.metric, of.outcome) &&
            ports.is_unused(snapshot.node, of.device))
            return true;
        const bool has_partner = !of.peer.empty() || !of.group.empty();
        return has_partner && fleet.rules().between_nodes.contains(of.benchmark);
    }

    static std::optional<Finding> event_in(const Snapshot& snapshot, std::size_t index) {
        Finding finding = validator::finding_about(snapshot, index, Symptom::outcome, Against::health);
        const std::string& detail = snapshot.remark(index).detail;
        if (finding.outcome == Outcome::error && finding.fault == FaultKind::none)
            finding.fault = fault_in_message(detail);
        const bool has_crashed = finding.outcome == Outcome::error && finding.fault == FaultKind::crash;
        if (finding.outcome != Outcome::failed && finding.outcome != Outcome::timeout && !has_crashed)
            return std::nullopt;
        finding.severity = finding.outcome == Outcome::failed ? Verdict::defective : Verdict::suspect;
        finding.message = fmt::format("{} {}{}", validator::subject_of(finding),
                                      has_crashed                          ? "crashed"
                                      : finding.outcome == Outcome::failed ? "failed"
                                                                           : "timed out",
                                      detail.empty() ? "" : ": " + detail);
        return finding;
    }

    /// The store may hold scans and surveys of other nodes, and of earlier rounds.
    [[nodiscard]] bool is_of_round(const FleetFinding& finding) const {
        if (!finding.is_of_network() && finding.kind != FleetFinding::Kind::cable) return true;
        const auto is_delivered = [&](const std::string& node) { return delivery_.nodes.contains(node); };
        if (!finding.nodes.empty()) return std::ranges::any_of(finding.nodes, is_delivered);
        if (finding.kind == FleetFinding::Kind::cable) return false;
        return finding.benchmark.empty() || std::ranges::any_of(view_.scans(), [&](const Scan& scan) {
                   return scan.benchmark == finding.benchmark && scan.time >= round_.night.started;
               });
    }

    /// A fleet may accept a new level, or have a faster kind of node in it. A delivery should be of one
    /// speed.
    static void weigh_for_delivery(FleetFinding& finding,
                                   const std::map<std::string, NodeVerdict, NaturalLess>& verdicts) {
        if (finding.kind == FleetFinding::Kind::change)
            finding.message = finding.message.substr(0, finding.message.rfind(validator::nobody_is_blamed));
        if (finding.kind != FleetFinding::Kind::split || finding.severity != Verdict::healthy) return;
        // A split into halves names the slower nodes, which are inconclusive already. Another names the
        // faster.
        const auto is_in_slower_half = [&](const std::string& node) {
            return verdicts.contains(node) &&
                   std::ranges::any_of(verdicts.at(node).findings, [&](const Finding& one) {
                       return one.symptom == Symptom::uncompared && one.benchmark == finding.benchmark;
                   });
        };
        const auto members = std::ranges::count_if(
            verdicts, [&](const auto& one) { return one.second.cohort == finding.cohort; });
        if (4 * std::ssize(finding.nodes) >= members &&
            std::ranges::none_of(finding.nodes, is_in_slower_half))
            finding.severity = Verdict::inconclusive;
    }

    [[nodiscard]] bool is_run(const std::string& benchmark) const {
        return std::ranges::count(entries_, benchmark, &agent::SuiteEntry::name) > 0;
    }

    /// The first round answers for what stands from before the burn-in: a marked part rejects the node, and a
    /// defect that has not been measured again leaves it unproven.
    void drop_repeats(NodeVerdict& node) {
        const Time first = results_[node.node].first;
        std::erase_if(node.findings, [&](Finding& one) {
            if (one.marks_part && round_.is_first) return false;
            if (one.time == unknown_time && !one.is_bad()) {
                // What the cohort or the node's past calls for counts only where the round has asked for it.
                const bool tells_of_task = one.benchmark.empty() && one.against == Against::health;
                return tells_of_task ||
                       (!one.benchmark.empty() && !is_run(one.benchmark) && !is_monitor(one.benchmark));
            }
            if (one.time >= (one.symptom == Symptom::link ? round_.night.started : first)) return false;
            if (one.severity != Verdict::defective || !round_.is_first || first == Time::max()) return true;
            one = untested(one.benchmark,
                           "a defect from before the burn-in has not been measured again: " + one.message);
            return false;
        });
    }

    void add_event(NodeVerdict& node, Finding event) const {
        const auto blames_target = [&](const FleetFinding& one) {
            return one.kind == FleetFinding::Kind::storage && std::ranges::count(one.nodes, node.node) > 0;
        };
        if (is_storage_benchmark(event.benchmark) &&
            std::ranges::any_of(review_.judgement.findings, blames_target))
            event.severity = Verdict::inconclusive;
        const auto told = std::ranges::find_if(node.findings, [&](const Finding& one) {
            return one.symptom == Symptom::outcome && one.outcome == event.outcome &&
                   one.benchmark == event.benchmark && one.device == event.device && one.peer == event.peer;
        });
        if (told == node.findings.end()) {
            node.findings.push_back(std::move(event));
        } else if (event.severity == Verdict::defective) {
            told->severity = Verdict::defective;
        }
    }

    void add_gaps(NodeVerdict& node, bool was_stopped) const {
        if (const auto why = round_.absent.find(node.node); why != round_.absent.end())
            return node.findings.push_back(untested("", why->second));
        const std::vector<Task>& tasks = round_.results.tasks.at(node.node);
        if (tasks.back().state != Task::State::done)
            return node.findings.push_back(
                untested("", "it was not tested to the end: " + tasks.back().detail));
        const std::vector<std::string> measured = measured_in(tasks);
        for (const agent::SuiteEntry& entry : entries_) {
            if (std::ranges::count(measured, entry.name) > 0) continue;
            const auto asks_for_it = [&](const Task& task) {
                return std::ranges::count(task.benchmarks, entry.name) > 0;
            };
            std::erase_if(node.findings, [&](const Finding& one) {
                return one.benchmark == entry.name && one.symptom == Symptom::missing;
            });
            // As in a night, a defect ends a node's round before the later phases.
            if (!was_stopped || std::ranges::any_of(tasks, asks_for_it))
                node.findings.push_back(untested(entry.name, entry.name + " gave no result"));
        }
    }

    FleetView& view_;
    const MeasuredRound& round_;
    const Delivery& delivery_;
    std::vector<agent::SuiteEntry> entries_;
    std::map<std::string, RoundResults> results_;
    RoundReview review_;
};

}  // namespace

RoundReview review_round(FleetView& view, Judgement judgement, const MeasuredRound& round) {
    return RoundReviewer(view, round).review(std::move(judgement));
}

Finding untested(const std::string& benchmark, std::string message) {
    return {.severity = Verdict::inconclusive,
            .symptom = Symptom::missing,
            .against = Against::health,
            .benchmark = benchmark,
            .message = std::move(message)};
}

}  // namespace fleetvet::fleet
