#include "validator/telemetry_verdicts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/part_ids.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/judge.hpp"
#include "validator/learn.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// A doubt lapses when its node has had no sample for so long.
constexpr std::chrono::hours doubt_lasts{48};

/// Fewer nodes do not show how much racks differ in their cooling.
constexpr std::size_t min_cohort_nodes = 5;

bool warns(const Record& record) {
    return record.outcome == Outcome::ok && record.fault != FaultKind::none;
}

/// Whether the agent has since read the same thing at its source, and so has the last word.
bool was_read_since(const TelemetryRecord& reduced, const FleetIndex::Node& node) {
    if (reduced.retest_with != std::vector<std::string>{gpu_health_monitor} &&
        reduced.retest_with != std::vector<std::string>{xid_monitor})
        return false;
    return std::ranges::any_of(node.snapshots, [&](const Snapshot& snapshot) {
        return snapshot.time > reduced.seen && std::ranges::any_of(*snapshot.layout, [&](const auto& series) {
                   return series->benchmark == reduced.retest_with[0] && series->outcome == Outcome::ok &&
                          series->device == reduced.record.device;
               });
    });
}

/// Whether something newer has taken the place of what the record says.
bool is_outdated(const TelemetryRecord& reduced, const FleetIndex& results) {
    const Record& record = reduced.record;
    const EvidenceRules& rules = results.rules();
    const FleetIndex::Node* node = results.find_node(record.node);
    const Time now = !rules.is_archive ? rules.now : node == nullptr ? record.time : node->newest;
    if (record.outcome == Outcome::failed ? record.time < rules.fresh_since(now)
                                          : now - record.time > doubt_lasts)
        return true;
    if (rules.roster.has_cleared(record.node, reduced.seen)) return true;
    if (node == nullptr) return false;
    const auto has_new_part = [&](const Snapshot& snapshot) {
        const std::string_view part = snapshot.part(record.device);
        return snapshot.time > record.time && is_uuid(part) && is_uuid(record.device_id) &&
               part != record.device_id;
    };
    return std::ranges::any_of(node->snapshots, has_new_part) || was_read_since(reduced, *node);
}

/// Takes back the warnings that the cohort explains: a place that is hot on every node, an exporter that has
/// stopped everywhere. Returns what is left to say of them.
std::vector<FleetFinding> excuse_shared_warnings(std::vector<TelemetryRecord>& records) {
    using Names = std::tuple<std::string, std::string, std::string>;  // cohort, source, metric
    std::map<Names, std::map<std::string_view, std::vector<TelemetryRecord*>>> places;
    for (TelemetryRecord& one : records) {
        if (one.record.outcome == Outcome::ok)
            places[{one.record.cohort, one.record.benchmark, one.record.metric}][one.record.device].push_back(
                &one);
    }
    const auto value = [](const TelemetryRecord* one) { return one->record.values[0]; };
    std::vector<FleetFinding> findings;
    for (auto& [names, by_device] : places) {
        std::set<std::string, NaturalLess> excused;
        std::string example;
        for (auto& [device, peers] : by_device) {
            const auto warned = static_cast<std::size_t>(
                std::ranges::count_if(peers, [](const TelemetryRecord* one) { return warns(one->record); }));
            if (warned == 0 || peers.size() < min_sharing_nodes) continue;
            std::ranges::sort(peers, {}, value);
            const double usual = value(peers[(peers.size() - 1) / 2]);
            const bool is_shared = warned >= min_sharing_nodes && 2 * warned > peers.size();
            for (TelemetryRecord* one : peers) {
                const bool stands_out = one->min_difference > 0
                                            ? value(one) - usual >= one->min_difference ||
                                                  (!is_shared && peers.size() < min_cohort_nodes)
                                            : !is_shared;
                if (!warns(one->record) || stands_out) continue;
                one->record.fault = FaultKind::none;
                one->record.action = Action::none;
                if (!is_shared) continue;
                excused.insert(one->record.node);
                example = fmt::format("{} of {}: {}", device, one->record.node, one->record.detail);
            }
        }
        if (excused.empty()) continue;
        const auto& [cohort, source, metric] = names;
        findings.push_back({.kind = FleetFinding::Kind::change,
                            .cohort = cohort,
                            .benchmark = source,
                            .metric = metric,
                            .metrics = {source + '/' + metric},
                            .nodes = {excused.begin(), excused.end()},
                            .message = fmt::format(
                                "{} {} warns alike on {}, most of {}, so none is blamed. One is {}", source,
                                metric, counted(excused.size(), "node"), cohort_phrase(cohort), example)});
    }
    return findings;
}

/// A device, and the first word of a metric.
using Subject = std::pair<std::string, std::string>;

Subject subject_in(const Record& record) {
    return {record.device, record.metric.substr(0, record.metric.find('_'))};
}

class FindingFilter {
public:
    FindingFilter(const std::vector<TelemetryRecord>& records, const FleetIndex& fleet) {
        for (const TelemetryRecord& one : records) {
            const Record& record = one.record;
            if (record.fault == FaultKind::none && !record.detail.empty())
                excused_[record.node].insert(subject_in(record));
            if (record.fault != FaultKind::none || record.better != Better::unknown)
                reduced_[{record.node, record.benchmark, record.metric, record.device}] = &one;
        }
        for (const FleetIndex::MetricGroup& column : fleet.columns()) {
            if (column.nodes >= min_cohort_nodes) compared_.emplace(column.blank.cohort, column.blank.metric);
        }
    }

    /// A device's heat shows in several metrics, and is told of once.
    void sift(NodeVerdict& node) const {
        std::ranges::stable_partition(node.findings,
                                      [](const Finding& one) { return one.against == Against::health; });
        const auto excused = excused_.find(node.node);
        std::set<Subject> told = excused == excused_.end() ? std::set<Subject>() : excused->second;
        std::vector<Finding> kept;
        for (Finding& finding : node.findings) {
            const auto found = reduced_.find({node.node, finding.benchmark, finding.metric, finding.device});
            if (found == reduced_.end()) continue;
            const TelemetryRecord& reduced = *found->second;
            const Subject subject = subject_in(reduced.record);
            if (finding.against != Against::health) {
                if (!is_far_from_fleet(finding, node.cohort, reduced) || told.contains(subject)) continue;
                finding.severity = Verdict::suspect;
                if (reduced.record.unit == "°C") {
                    finding.fault = FaultKind::thermal;
                    finding.message = fmt::format(
                        "{} warns: it runs at {:.0f} °C, where the fleet has {:.0f}", subject_of(finding),
                        reduced.record.values[0], finding.expected.value_or(0));
                }
            }
            if (!finding.is_bad()) continue;
            told.insert(subject);
            finding.time = reduced.seen;
            if (reduced.since != unknown_time) finding.since = reduced.since;
            finding.retest_with = reduced.retest_with;
            kept.push_back(std::move(finding));
        }
        node = {.node = node.node, .cohort = node.cohort, .findings = std::move(kept)};
    }

private:
    [[nodiscard]] bool is_far_from_fleet(const Finding& finding, const std::string& cohort,
                                         const TelemetryRecord& reduced) const {
        return finding.against == Against::fleet && compared_.contains({cohort, finding.metric}) &&
               finding.observed && finding.expected &&
               std::abs(*finding.observed - *finding.expected) >= reduced.min_difference;
    }

    using Names = std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>;
    std::map<Names, const TelemetryRecord*> reduced_;
    std::map<std::string, std::set<Subject>> excused_;  // by node: the warnings that were taken back
    std::set<std::pair<std::string_view, std::string_view>> compared_;
};

}  // namespace

Judgement judge_telemetry(std::vector<TelemetryRecord> records, const FleetIndex& results) {
    const EvidenceRules& rules = results.rules();
    std::map<std::string, std::string, NaturalLess> cohorts;
    std::erase_if(records, [&](TelemetryRecord& one) {
        Record& record = one.record;
        if (record.time < rules.since || rules.roster.service_of(record.node) == Service::retired)
            return true;
        if (const FleetIndex::Node* node = results.find_node(record.node))
            record.cohort = results.cohorts()[node->cohort].name;
        cohorts.try_emplace(record.node, record.cohort);
        return is_outdated(one, results);
    });
    Judgement judgement{.findings = excuse_shared_warnings(records)};
    if (!records.empty()) {
        SnapshotBuilder snapshots;
        for (const TelemetryRecord& one : records) snapshots.add(one.record);
        JudgementSettings settings = results.settings();
        settings.strict = false;
        const FleetIndex fleet(snapshots.finish(), settings,
                               {.now = rules.now, .max_age = rules.max_age, .is_archive = true});
        judgement.nodes = judge(fleet, {learn(fleet)}).nodes;
        const FindingFilter sieve(records, fleet);
        for (NodeVerdict& node : judgement.nodes) {
            sieve.sift(node);
            cohorts.erase(node.node);
        }
    }
    for (const auto& [node, cohort] : cohorts) judgement.nodes.push_back({node, cohort});
    return judgement;
}

void add_telemetry_verdicts(Judgement& judgement, const Judgement& of_telemetry) {
    std::map<std::string, std::size_t> places;
    for (const NodeVerdict& node : judgement.nodes) places.emplace(node.node, places.size());
    const std::size_t measured = places.size();
    for (const NodeVerdict& more : of_telemetry.nodes) {
        const auto [place, is_new] = places.try_emplace(more.node, places.size());
        if (is_new) {
            judgement.nodes.push_back({more.node, more.cohort});
            judgement.nodes.back().findings = {
                {.severity = Verdict::inconclusive,
                 .symptom = Symptom::missing,
                 .against = Against::health,
                 .message = "no benchmark has measured it, and telemetry alone makes no node healthy"}};
        }
        if (!is_new && more.findings.empty()) continue;
        NodeVerdict& node = judgement.nodes[place->second];
        node.findings.insert(node.findings.end(), more.findings.begin(), more.findings.end());
        node.explained = false;
        reconsider(node);
    }
    if (places.size() > measured) std::ranges::sort(judgement.nodes, NaturalLess{}, &NodeVerdict::node);
    judgement.findings.insert(judgement.findings.end(), of_telemetry.findings.begin(),
                              of_telemetry.findings.end());
}

}  // namespace fleetvet::validator
