#include "fleet/admission/policy_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/admission/watch_failures.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "fleet/policy/ports_in_use.hpp"
#include "platform/host.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/drift/drift.hpp"
#include "validator/judge.hpp"
#include "validator/model/metric_state.hpp"
#include "validator/roster/waivers.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

Finding gap(const std::string& benchmark, std::string message) {
    return {.severity = Verdict::inconclusive,
            .symptom = Symptom::missing,
            .benchmark = benchmark,
            .message = std::move(message)};
}

/// The speeds that most of the cohort's nodes gave in the benchmark, or this one before, and that it now
/// lacks.
std::vector<std::string> metrics_left_out(const Policy& policy, const validator::FleetIndex& fleet,
                                          const NodeVerdict& node, const std::string& benchmark) {
    std::map<std::string_view, std::size_t> given;
    for (const validator::FleetIndex::MetricGroup& column : fleet.columns()) {
        if (column.devices > 0 && column.blank.benchmark == benchmark)
            given[column.blank.metric] += column.devices;
    }
    std::vector<const Criterion*> criteria;
    std::size_t most_nodes = 0;
    for (const Criterion& one : policy.criteria.metrics) {
        if (one.cohort != node.cohort || one.benchmark != benchmark) continue;
        criteria.push_back(&one);
        most_nodes = std::max(most_nodes, one.nodes);
    }
    std::vector<std::string> metrics;
    for (const Criterion* one : criteria) {
        if (2 * one->nodes > most_nodes && validator::is_speed(*one, one->scale) &&
            !given.contains(one->metric))
            metrics.push_back(one->metric);
    }
    for (const Policy::Shortfall& one : policy.shortfalls) {
        if (one.node == node.node && one.benchmark == benchmark && given[one.metric] < one.usual &&
            std::ranges::count(metrics, one.metric) == 0)
            metrics.push_back(one.metric);
    }
    return metrics;
}

/// What the criteria show that the node's cohort has, and the node lacks: a benchmark, or some of its
/// metrics or devices.
void add_shortfalls(const Policy& policy, const validator::FleetIndex& fleet, const SuiteVersion& suite,
                    const std::set<std::string>& attempted, const agent::ExpectedPorts& ports,
                    NodeVerdict& node) {
    std::set<std::string> told;
    for (const Finding& finding : node.findings) told.insert(finding.benchmark);
    std::set<std::string> measured;
    for (const validator::FleetIndex::MetricGroup& column : fleet.columns()) {
        const Criterion* criterion = policy.criteria.find(column.blank);
        if (column.devices > 0) measured.insert(column.blank.benchmark);
        if (criterion == nullptr) continue;
        auto usual = static_cast<std::size_t>(
            std::lround(static_cast<double>(criterion->devices) / static_cast<double>(criterion->nodes)));
        // The criteria also count the counters of ports that are not in use.
        const std::size_t in_use = ports.names ? ports.names->size() : ports.count;
        if (criterion->benchmark == rdma_health_monitor && in_use > 0) usual = std::min(usual, in_use);
        if (column.devices >= usual || !told.insert(criterion->benchmark).second) continue;
        node.findings.push_back(gap(
            criterion->benchmark, fmt::format("{} {} has {} where the cohort has {}", criterion->benchmark,
                                              criterion->metric, counted(column.devices, "result"), usual)));
    }
    for (const std::string& benchmark : measured) {
        const auto own = suite.benchmarks.find(benchmark);
        const auto fleets = policy.learned_from.find(benchmark);
        if (own != suite.benchmarks.end() && fleets != policy.learned_from.end() &&
            own->second.definition != fleets->second)
            continue;
        const std::vector<std::string> metrics = metrics_left_out(policy, fleet, node, benchmark);
        if (metrics.empty() || !told.insert(benchmark).second) continue;
        node.findings.push_back(gap(benchmark, fmt::format("{} left out results of {} that are expected",
                                                           benchmark, validator::some_of(metrics))));
    }
    bool cohort_is_known = std::ranges::count(policy.past, node.node, &Record::node) > 0;
    for (const Criterion& criterion : policy.criteria.metrics) {
        if (criterion.cohort != node.cohort) continue;
        cohort_is_known = true;
        if (reads_whole_log(criterion.benchmark)) continue;  // it says for itself if it could not be read
        if (!attempted.contains(criterion.benchmark) || measured.contains(criterion.benchmark) ||
            !told.insert(criterion.benchmark).second)
            continue;
        node.findings.push_back(
            gap(criterion.benchmark, criterion.benchmark + " gave no result, though the cohort has it"));
    }
    // Its devices may agree with each other and all be slow.
    if (!cohort_is_known)
        node.findings.insert(
            node.findings.begin(),
            gap("", fmt::format("the policy has no criteria for the cohort {}", quoted(node.cohort))));
}

/// The sources of the node's health that its latest reading could not read, though most of its cohort could
/// or they have shown it defective.
void add_unread_sources(const Policy& policy, const std::vector<Record>& records, NodeVerdict& node) {
    std::map<std::string_view, std::size_t> readers;  // by metric
    std::size_t cohort_size = 0;
    for (const Criterion& one : policy.criteria.metrics) {
        if (one.cohort != node.cohort) continue;
        cohort_size = std::max(cohort_size, one.nodes);
        if (is_node_health(one.benchmark)) readers[one.metric] = one.nodes;
    }
    std::map<std::string_view, const Record*> latest;
    for (const Record& record : records) {
        if (is_node_health(record.benchmark)) latest[record.metric] = &record;
    }
    for (const auto& [metric, record] : latest) {
        const bool has_failed = policy.node_defects.contains({node.node, record->metric});
        if (record->outcome != Outcome::unsupported || (!has_failed && 2 * readers[metric] <= cohort_size))
            continue;
        node.findings.push_back(gap(
            record->benchmark,
            fmt::format("{} {} is not read here, though {}: {}", record->benchmark, metric,
                        has_failed ? "it has failed before" : "most of the cohort has it", record->detail)));
    }
}

/// Without its past, a node that has lost a part cannot be told from one that was built with less.
void confirm_lost_parts(const Policy& policy, NodeVerdict& node) {
    for (Finding& finding : node.findings) {
        if (!is_node_health(finding.benchmark) || !finding.is_bad() || !finding.is_of_speed() ||
            !policy.node_defects.contains({node.node, finding.metric}))
            continue;
        finding.severity = Verdict::defective;
        finding.confirmed = true;
        finding.message += ", and the nights have seen the node with more";
    }
}

validator::EvidenceRules rules_of(const Policy& policy) {
    validator::EvidenceRules rules{.marks = policy.marks};
    const Time now = platform::current_time();
    std::ranges::copy_if(policy.waivers, std::back_inserter(rules.roster.waivers),
                         [&](const Waiver& waiver) { return waiver.until > now; });
    rules.is_positive = [&](const Criterion& names) {
        return validator::is_positive(policy.criteria.find(names));
    };
    return rules;
}

}  // namespace

Judgement judge_by_policy(const Policy& policy, const std::vector<Record>& records,
                          const SuiteVersion& suite) {
    std::set<std::string> attempted;
    std::set<std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>> lines;
    for (const Record& record : records) {
        attempted.insert(record.benchmark);
        if (record.outcome == Outcome::ok)
            lines.emplace(record.benchmark, record.metric, record.device, record.peer);
    }
    const agent::ExpectedPorts ports = expected_ports(policy, records[0].node, records[0].cohort);
    std::vector<Record> all = without_unused_ports(records, ports);
    // With nothing else there would be no node to judge.
    if (all.empty()) all = records;
    std::ranges::copy_if(policy.past, std::back_inserter(all), [&](const Record& old) {
        return old.node == records[0].node && old.time < records[0].time &&
               lines.contains({old.benchmark, old.metric, old.device, old.peer});
    });
    const std::vector<Snapshot> snapshots = to_snapshots(std::move(all));
    const auto is_of_cohort = [&](const Criterion& one) { return one.cohort == records[0].cohort; };
    const validator::FleetIndex fleet(snapshots, policy.settings, rules_of(policy));
    Judgement judgement = judge(fleet, {policy.criteria,
                                        policy.floors,
                                        {},
                                        [&](const std::string&, Steps) { return std::vector(snapshots); },
                                        policy.references,
                                        std::ranges::any_of(policy.criteria.metrics, is_of_cohort)});
    // One node has nothing to say of a fleet.
    std::erase_if(judgement.findings,
                  [](const FleetFinding& one) { return one.kind != FleetFinding::Kind::unused_floor; });
    require_listed_ports(judgement.nodes[0], records, ports);
    add_shortfalls(policy, fleet, suite, attempted, ports, judgement.nodes[0]);
    add_unread_sources(policy, records, judgement.nodes[0]);
    confirm_lost_parts(policy, judgement.nodes[0]);
    withhold_dark_ports(judgement.nodes[0], records, ports);
    validator::reconsider(judgement.nodes[0]);
    return judgement;
}

void withhold_doubtful(NodeVerdict& node, const Policy& policy, const AdmissionSettings& settings) {
    const Duration age = platform::current_time() - policy.created;
    for (Finding& finding : node.findings) {
        if (finding.severity != Verdict::defective || finding.marks_part) continue;
        const bool outdated = age > settings.policy_expires &&
                              (finding.against == Against::fleet || finding.against == Against::history);
        const bool is_broken =
            blames_test(policy, node.cohort, finding.benchmark, finding.metric, finding.fault);
        if (is_certain_defect(finding) && !outdated && !is_broken) continue;
        finding.severity = Verdict::inconclusive;
        finding.message += is_broken  ? ", but the test is broken on most of the cohort"
                           : outdated ? fmt::format(", but the policy is {} old", format_duration(age))
                                      : ", but no rerun confirmed it";
    }
    validator::reconsider(node);
}

void add_drift_by_policy(NodeVerdict& node, const Policy& policy, const std::vector<Record>& records) {
    if (policy.consensus.empty()) return;
    const validator::FleetIndex alone(to_snapshots(records), policy.settings, rules_of(policy));
    std::ranges::move(drift_from(policy.consensus, alone), std::back_inserter(node.findings));
    validator::apply_waivers(node, alone.rules().roster.waivers);
    validator::reconsider(node);
}

}  // namespace fleetvet::fleet
