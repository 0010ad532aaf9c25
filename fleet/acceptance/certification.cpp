#include "fleet/acceptance/certification.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/acceptance/earlier_findings.hpp"
#include "fleet/acceptance/result_summary.hpp"
#include "fleet/acceptance/round_review.hpp"
#include "fleet/controller/night_judge.hpp"
#include "history/results/results.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/detect/boards.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using FleetKind = FleetFinding::Kind;

/// What only informs, and says nothing that the rounds together do not say better.
bool is_note_of_delivery(const FleetFinding& finding) {
    constexpr std::array kinds{FleetKind::split,        FleetKind::small_cohort, FleetKind::noisy,
                               FleetKind::no_direction, FleetKind::unused_floor, FleetKind::unused_port,
                               FleetKind::rollout,      FleetKind::no_majority};
    return finding.severity == Verdict::healthy && std::ranges::count(kinds, finding.kind) > 0;
}

bool touches(const FleetFinding& fault, const NodeVerdict& node) {
    const bool is_in_cohort = fault.cohort.empty() || node.cohort == fault.cohort;
    const bool is_named = std::ranges::count(fault.nodes, node.node) > 0;
    // A split names the nodes that are faster.
    if (fault.kind == FleetKind::split) return is_in_cohort && !is_named;
    return fault.nodes.empty() ? is_in_cohort : is_named;
}

std::string doubt_from(const FleetFinding& fault) {
    if (fault.kind == FleetKind::split)
        return "it is among the slower nodes of its cohort, as on " + fault.benchmark;
    if (fault.kind == FleetKind::change)
        return "its cohort slowed down during the burn-in, as on " + fault.benchmark;
    return fmt::format("the delivery's finding '{}' leaves it in doubt",
                       fault.part.empty() ? to_string(fault.kind) : fault.part);
}

class Certifier {
public:
    Certifier(FleetView& view, const history::AcceptanceRow& row, const RoundTally& tally,
              Acceptance& acceptance)
        : view_(view),
          row_(row),
          tally_(tally),
          acceptance_(acceptance),
          verdicts_(acceptance.judgement.nodes) {}

    void certify() {
        list_nodes();
        remark_on_earlier_failures();
        if (!acceptance_.interrupted) summary_ = summarize_results(view_, row_.snapshot_before, acceptance_);
        std::vector<FleetFinding> faults = tally_.shared_faults();
        for (const FleetFinding& fall : summary_.falls) {
            std::erase_if(faults, [&](const FleetFinding& one) {
                return one.kind == fall.kind && one.cohort == fall.cohort;
            });
            faults.push_back(fall);
        }
        std::map<std::string, std::vector<std::size_t>> cohorts;
        for (std::size_t node = 0; node < verdicts_.size(); ++node) {
            // One that never answered has no cohort, and no say.
            if (has_results_.contains(node)) cohorts[verdicts_[node].cohort].push_back(node);
        }
        for (const auto& [cohort, members] : cohorts) {
            require_scans(members);
            doubt_earlier_findings(view_, row_.snapshot_before, members, acceptance_);
            find_slow_delivery(cohort, members, faults);
            find_shared_failures(cohort, members);
        }
        for (FleetFinding& fault : faults) add_shared_fault(std::move(fault));
        for (std::size_t node = 0; node < verdicts_.size(); ++node) decide(node);
        for (NodeNotes* notes : {&acceptance_.versions, &acceptance_.not_tested}) {
            for (auto& [text, nodes] : *notes) {
                if (nodes.size() == verdicts_.size()) nodes.clear();
            }
        }
    }

private:
    /// The last judgement tells what each node was compared with. Its findings give way to those of all
    /// rounds.
    void list_nodes() {
        const bool has_any = has_results(view_.store());
        Judgement last = has_any ? NightJudge(view_).everyone() : Judgement{};
        std::map<std::string, NodeVerdict, NaturalLess> nodes;
        for (const std::string& node : view_.options().delivery->nodes) nodes[node].node = node;
        for (NodeVerdict& node : last.nodes) {
            if (nodes.contains(node.node)) nodes[node.node] = std::move(node);
        }
        std::ranges::copy_if(last.findings, std::back_inserter(acceptance_.judgement.findings),
                             is_note_of_delivery);
        acceptance_.judgement.sensitivity = std::move(last.sensitivity);
        std::map<std::string, history::Exposure> exposure = exposures(view_.store(), row_.id);
        for (auto& [name, verdict] : nodes) {
            RoundTally::NodeTotal total = tally_.total_of(name);
            verdict.findings = std::move(total.findings);
            verdict.dips.clear();
            verdict.service = Service::active;
            if (acceptance_.interrupted) {
                verdict.findings.push_back(untested("", "the burn-in has not finished"));
            } else if (total.rounds < tally_.rounds()) {
                verdict.findings.push_back(untested(
                    "", fmt::format("it was in only {} of the {} rounds", total.rounds, tally_.rounds())));
            }
            if (const std::size_t reboots = exposure[name].reboots)
                verdict.findings.push_back(
                    untested("", "it rebooted during the burn-in" +
                                     (reboots == 1 ? "" : ", " + counted(reboots, "time"))));
            for (const Finding& one : verdict.waived)
                total.remarks.push_back(fmt::format("waived ({}): {}", one.waived_for, one.message));
            acceptance_.nodes.push_back({.node = name,
                                         .load = exposure[name].load,
                                         .whole_rounds = total.whole_rounds,
                                         .scans = exposure[name].scans,
                                         .remarks = std::move(total.remarks)});
            verdicts_.push_back(std::move(verdict));
            if (const auto* results = has_any ? view_.index().find_node(name) : nullptr)
                take_inventory(*results);
        }
    }

    /// A new burn-in starts clean, but a buyer should know of a part that has failed before and is still
    /// there.
    void remark_on_earlier_failures() {
        auto failures = earlier_failures(view_.store(), row_.id);
        for (DeliveredNode& node : acceptance_.nodes) {
            for (const history::EarlierFailure& one : failures[node.node]) {
                if (one.device_id.empty() ||
                    std::ranges::count(node.parts, one.device_id, &DeliveredPart::device_id) > 0)
                    node.remarks.push_back(
                        fmt::format("in the earlier acceptance {}, {}", one.acceptance, one.message));
            }
        }
    }

    /// Of the node that was listed last.
    void take_inventory(const validator::FleetIndex::Node& node) {
        std::map<std::string, std::string, NaturalLess> models;  // by device
        std::set<std::string> reported;
        std::set<std::string> measured;
        std::map<std::string, std::string> unsupported;  // by benchmark, with the reason
        Versions versions;
        for (const Snapshot& snapshot : node.snapshots) {
            if (snapshot.sequence <= row_.snapshot_before) continue;
            versions.insert(snapshot.versions.begin(), snapshot.versions.end());
            for (const auto& [device, part] : snapshot.parts) models[device];
            for (std::size_t i = 0; i < snapshot.size(); ++i) {
                const Series& of = snapshot.series(i);
                if (!of.model.empty() && models[of.device].empty()) models[of.device] = of.model;
                reported.insert(of.benchmark);
                if (of.outcome == Outcome::ok) measured.insert(of.benchmark);
                if (of.outcome == Outcome::unsupported)
                    unsupported.try_emplace(of.benchmark, snapshot.remark(i).detail);
            }
        }
        for (const std::string& name : acceptance_.benchmarks) {
            if (reported.contains(name) || measured.empty() || acceptance_.interrupted) continue;
            unsupported[name] = is_monitor(name) ? "there was no such part to read" : "no round came so far";
        }
        validator::Boards boards = validator::boards_of(node);
        for (const auto& [device, model] : models) {
            if (!device.empty() || !boards[device].device_id.empty())
                acceptance_.nodes.back().parts.push_back(
                    {device, model, boards[device].device_id, boards[device].serial});
        }
        for (const auto& [software, version] : versions)
            acceptance_.versions[software + ' ' + version].push_back(node.name);
        std::map<std::string, std::vector<std::string>> by_reason;
        for (const auto& [benchmark, why] : unsupported)
            by_reason[why.empty() ? "unsupported" : why].push_back(
                (measured.contains(benchmark) ? "a part of " : "") + benchmark);
        for (const auto& [why, benchmarks] : by_reason)
            acceptance_.not_tested[join(benchmarks, ", ") + ": " + why].push_back(node.name);
        if (const std::vector<std::string>& names = verdicts_.back().unverified; !names.empty())
            acceptance_
                .not_tested[fmt::format("the speed of {}: it met no fleet, reference or spec",
                                        join(names, ", "))]
                .push_back(node.name);
        if (!measured.empty()) has_results_.insert(verdicts_.size() - 1);
    }

    /// A node is scanned as often as the rest of its cohort, but for the rounds that were not whole for it.
    void require_scans(const std::vector<std::size_t>& members) {
        std::size_t most = 0;
        for (const std::size_t node : members) most = std::max(most, acceptance_.nodes[node].scans);
        for (const std::size_t node : members) {
            const DeliveredNode& own = acceptance_.nodes[node];
            if (own.scans + tally_.rounds() - own.whole_rounds < most)
                verdicts_[node].findings.push_back(untested(
                    "", fmt::format("it was in only {} of the {} scans of the network", own.scans, most)));
        }
    }

    /// By benchmark, the findings that pass `test` on most of the members: the first of each node that has
    /// one.
    [[nodiscard]] std::map<std::string, std::map<std::size_t, Finding>> shared_by_most(
        const std::vector<std::size_t>& members, bool (*test)(const Finding&)) const {
        std::map<std::string, std::map<std::size_t, Finding>> shared;
        for (const std::size_t node : members) {
            for (const Finding& finding : verdicts_[node].findings) {
                if (test(finding)) shared[finding.benchmark].try_emplace(node, finding);
            }
        }
        const std::size_t min_nodes =
            std::clamp<std::size_t>(members.size(), 2, validator::min_sharing_nodes);
        std::erase_if(shared, [&](const auto& one) {
            return one.second.size() < min_nodes || 2 * one.second.size() <= members.size();
        });
        return shared;
    }

    /// All that says so becomes one finding: the limits that most nodes miss, and those of `faults` that are
    /// of the cohort's speed.
    void find_slow_delivery(const std::string& cohort, const std::vector<std::size_t>& members,
                            std::vector<FleetFinding>& faults) {
        FleetFinding slow{.kind = FleetKind::below_reference,
                          .cohort = cohort,
                          .severity = Verdict::defective,
                          .confirmed = true};
        std::set<std::size_t> rejected;
        std::vector<std::string> reasons;
        const auto add = [&](const auto& example, std::string reason) {
            if (!slow.deviation || example.deviation < slow.deviation)
                std::tie(slow.benchmark, slow.metric, slow.deviation) =
                    std::tie(example.benchmark, example.metric, example.deviation);
            slow.metrics.push_back(example.benchmark + '/' + example.metric);
            reasons.push_back(std::move(reason));
        };
        const auto missed = shared_by_most(members, is_below_limit);
        for (const auto& [benchmark, findings] : missed) {
            std::vector<Finding> all;
            for (const auto& [node, finding] : findings) {
                all.push_back(finding);
                rejected.insert(node);
                std::erase_if(verdicts_[node].findings, [&](const Finding& one) {
                    return one.benchmark == all[0].benchmark &&
                           (is_below_limit(one) || (!one.is_bad() && one.is_of_speed()));
                });
            }
            std::ranges::stable_sort(all, {}, &Finding::deviation);
            const Finding& typical = all[all.size() / 2];
            add(typical, fmt::format("on {} of its {} nodes, as on this typical one, {}", all.size(),
                                     members.size(), typical.message));
        }
        for (const FleetFinding& fault : faults) {
            if (fault.kind != FleetKind::below_reference || fault.cohort != cohort ||
                missed.contains(fault.benchmark))
                continue;
            add(fault, fault.message);
            // If most meet it by their medians, it was missed only in some rounds, and by whom is not known.
            const std::set<std::size_t>& meet = summary_.meet_reference[fault.benchmark];
            std::vector<std::size_t> miss = members;
            std::erase_if(miss, [&](std::size_t node) { return meet.contains(node); });
            if (2 * miss.size() < members.size()) miss = members;
            rejected.insert(miss.begin(), miss.end());
        }
        if (reasons.empty()) return;
        // A split is told already if it leaves no other node in doubt.
        const auto is_told = [&](const FleetFinding& one) {
            if (one.kind != FleetKind::split)
                return one.kind == FleetKind::below_reference || one.kind == FleetKind::change;
            return std::ranges::all_of(members, [&](std::size_t node) {
                return rejected.contains(node) || !touches(one, verdicts_[node]);
            });
        };
        std::erase_if(faults, [&](const FleetFinding& one) { return one.cohort == cohort && is_told(one); });
        std::erase_if(acceptance_.judgement.findings,
                      [&](const FleetFinding& one) { return one.cohort == cohort && is_told(one); });
        slow.message = fmt::format("the delivery{} is slow throughout: {}",
                                   cohort.empty() ? "" : " of " + validator::cohort_phrase(cohort),
                                   join(reasons, ". Also, "));
        for (const std::size_t node : rejected) {
            slow.nodes.push_back(verdicts_[node].node);
            acceptance_.nodes[node].reason =
                "the delivery is slow throughout, on " + validator::some_of(slow.metrics);
        }
        acceptance_.judgement.findings.push_back(std::move(slow));
    }

    void find_shared_failures(const std::string& cohort, const std::vector<std::size_t>& members) {
        const auto is_failure = [](const Finding& one) {
            return one.outcome == Outcome::failed && one.is_bad();
        };
        for (const auto& [benchmark, findings] : shared_by_most(members, is_failure)) {
            FleetFinding note{FleetKind::failing_test, cohort, benchmark};
            for (const auto& [node, finding] : findings) note.nodes.push_back(verdicts_[node].node);
            note.message = fmt::format(
                "{} failed on {} of {} nodes. They are rejected, but rule out the test and "
                "their shared settings before you return them",
                benchmark, findings.size(), members.size());
            acceptance_.judgement.findings.push_back(std::move(note));
        }
    }

    /// It rejects no node, and none that it touches is certified.
    void add_shared_fault(FleetFinding fault) {
        for (NodeVerdict& node : verdicts_) {
            if (fault.severity != Verdict::suspect && touches(fault, node))
                node.findings.push_back(untested(fault.benchmark, doubt_from(fault)));
        }
        // The last judgement may have it as a note.
        std::erase_if(acceptance_.judgement.findings, [&](const FleetFinding& one) {
            return is_note_of_delivery(one) && one.kind == fault.kind && one.cohort == fault.cohort;
        });
        acceptance_.judgement.findings.push_back(std::move(fault));
    }

    void decide(std::size_t index) {
        NodeVerdict& verdict = verdicts_[index];
        DeliveredNode& node = acceptance_.nodes[index];
        for (Finding& finding : verdict.findings) {
            const auto part = std::ranges::find(node.parts, finding.device, &DeliveredPart::device);
            if (part == node.parts.end() || !finding.is_bad()) continue;
            if (finding.device_id.empty()) finding.device_id = part->device_id;
            if (finding.device_id == part->device_id) finding.serial = part->serial;
        }
        validator::reconsider(verdict);
        const auto gap = std::ranges::find(verdict.findings, Verdict::inconclusive, &Finding::severity);
        if (verdict.verdict == Verdict::defective || !node.reason.empty()) {
            if (verdict.verdict == Verdict::defective) node.reason = verdict.findings[0].message;
            verdict.verdict = Verdict::defective;
            node.disposition = Disposition::rejected;
        } else if (gap != verdict.findings.end()) {
            verdict.verdict = Verdict::inconclusive;
            node.reason = gap->message;
        } else {
            node.disposition = Disposition::certified;
        }
    }

    FleetView& view_;
    const history::AcceptanceRow& row_;
    const RoundTally& tally_;
    Acceptance& acceptance_;
    std::vector<NodeVerdict>& verdicts_;
    std::set<std::size_t> has_results_;
    ResultSummary summary_;
};

}  // namespace

void certify(FleetView& view, const history::AcceptanceRow& row, const RoundTally& tally,
             Acceptance& acceptance) {
    Certifier(view, row, tally, acceptance).certify();
}

}  // namespace fleetvet::fleet
