#include "fleet/policy/fleet_state.hpp"

#include <algorithm>

#include "core/results/monitors.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "fleet/policy/ports_in_use.hpp"
#include "validator/completeness/completeness.hpp"
#include "validator/drift/drift.hpp"
#include "validator/evidence/shared_fault.hpp"

namespace fleetvet::fleet {
namespace {

/// Whether the criterion was learned after a fall of about this size.
bool has_followed(const Criterion& criterion, double deviation) {
    return criterion.scale.deviation(criterion.level.center, criterion.best_level) < 0.9 * deviation;
}

/// A node alone cannot see that its cohort fell with it. So it may be as slow as the cohort is, and a
/// defect's worth beyond, less the criterion's own tolerance.
void waive_fall(const FleetFinding& fall, const validator::FleetIndex& fleet, Policy& policy) {
    if (fall.kind != FleetFinding::Kind::change || fall.deviation.value_or(0) >= 0) return;
    for (const validator::FleetIndex::MetricGroup& column : fleet.columns()) {
        const Criterion& names = column.blank;
        const std::string name = names.benchmark + '/' + names.metric;
        const Criterion* criterion = policy.criteria.find(names);
        if (names.cohort != fall.cohort || std::ranges::count(fall.metrics, name) == 0 ||
            (criterion != nullptr && has_followed(*criterion, *fall.deviation)))
            continue;
        const double slack =
            std::max(1 - policy.settings.alpha, criterion == nullptr ? 0 : criterion->tolerance);
        const double down_to = names.scale.better == Better::higher ? 1 - (1 + *fall.deviation) * (1 - slack)
                                                                    : (1 - *fall.deviation) * (1 + slack) - 1;
        policy.waivers.push_back({.benchmark = name,
                                  .down_to = down_to,
                                  .reason = "its cohort has fallen",
                                  .cohort = fall.cohort});
    }
}

/// Where nights run a benchmark in several ways, the criteria have the metrics of the fullest.
std::map<std::string, std::string> definitions_in(const validator::FleetIndex& fleet,
                                                  const agent::Suite& full) {
    std::set<const NodeSuites*> seen;
    std::map<std::string, std::set<std::string>> in_force;
    for (const validator::FleetIndex::Node& node : fleet.nodes()) {
        if (node.suites == nullptr || !seen.insert(node.suites).second) continue;
        for (const auto& suite : node.suites->in_force) {
            for (const auto& [name, benchmark] : suite->benchmarks)
                in_force[name].insert(benchmark.definition);
        }
    }
    std::map<std::string, std::string> definitions;
    for (const auto& [name, benchmark] : version_of(full).benchmarks)
        definitions[name] = benchmark.definition;
    for (const auto& [name, ways] : in_force) {
        if (ways.size() == 1) definitions[name] = *ways.begin();
        definitions.try_emplace(name);
    }
    return definitions;
}

/// Those that fail for most, and those whose values are impossible on several nodes.
void add_broken_tests(const Judgement& judgement, Policy& policy) {
    for (const FleetFinding& finding : judgement.findings) {
        // A warning that most nodes share names its metric, and says nothing against the others.
        if (finding.kind == FleetFinding::Kind::failing_test &&
            (finding.metric.empty() || !is_node_health(finding.benchmark)))
            policy.broken_tests.emplace(finding.cohort, finding.benchmark);
    }
    std::map<std::pair<std::string, std::string>, std::set<std::string_view>> unmeasured;
    std::map<std::string, std::size_t> cohort_sizes;
    for (const NodeVerdict& node : judgement.nodes) {
        ++cohort_sizes[node.cohort];
        for (const Finding& finding : node.findings) {
            if (finding.outcome == Outcome::error && !finding.metric.empty())
                unmeasured[{node.cohort, finding.benchmark}].insert(node.node);
        }
    }
    for (const auto& [test, nodes] : unmeasured) {
        if (nodes.size() >= validator::min_sharing_nodes && 2 * nodes.size() >= cohort_sizes[test.first])
            policy.broken_tests.insert(test);
    }
}

void note_node_defects(const Judgement& judgement, Policy& policy) {
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Finding& finding : node.findings) {
            if (is_node_health(finding.benchmark) && finding.severity == Verdict::defective &&
                is_certain_defect(finding))
                policy.node_defects.emplace(node.node, finding.metric);
        }
    }
}

void note_shortfalls(const validator::FleetIndex& fleet, Policy& policy) {
    const validator::BenchmarkPresence benchmark_presence(fleet);
    for (std::uint32_t column = 0; column < fleet.columns().size(); ++column) {
        const validator::FleetIndex::MetricGroup& of = fleet.columns()[column];
        if (!of.is_left_out || !of.is_judged()) continue;
        for (const validator::MissingResults& one :
             find_shortfalls(fleet, benchmark_presence, column, fleet.samples(column))) {
            if (one.by_own_past)
                policy.shortfalls.push_back(
                    {fleet.nodes()[one.node].name, of.blank.benchmark, of.blank.metric, one.usual});
        }
    }
}

}  // namespace

void add_fleet_state(FleetView& view, Policy& policy) {
    const validator::References references = view.references(policy.criteria);
    const Judgement judgement = view.judge_own_results(references);
    const validator::FleetIndex& fleet = view.index();
    policy.waivers = fleet.rules().roster.waivers;
    policy.marks = fleet.rules().marks;
    policy.cleared = fleet.rules().roster.cleared;
    for (const auto& [node, absence] : fleet.rules().roster.absent) policy.out_of_service.insert(node);
    for (const FleetFinding& finding : judgement.findings) waive_fall(finding, fleet, policy);
    add_broken_tests(judgement, policy);
    note_node_defects(judgement, policy);
    note_shortfalls(fleet, policy);
    policy.ports_in_use = find_ports_in_use(fleet);
    policy.consensus = find_consensus(fleet, references.past);
    policy.learned_from = definitions_in(fleet, policy.full);
}

}  // namespace fleetvet::fleet
