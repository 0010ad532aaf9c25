#include "fleet/analysis/filter.hpp"

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "history/results/scans.hpp"
#include "history/results/selection.hpp"
#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::fleet {
namespace {

/// What names no benchmark, such as having no recent result, bears on them all.
bool has_subject(const ResultFilter& filter, const std::string& benchmark, const std::string& metric) {
    return benchmark.empty() || filter.has_metric(benchmark, metric);
}

void keep_benchmarks(NodeVerdict& node, const ResultFilter& filter) {
    std::erase_if(node.findings,
                  [&](const Finding& one) { return !has_subject(filter, one.benchmark, one.metric); });
    std::erase_if(node.waived,
                  [&](const Finding& one) { return !has_subject(filter, one.benchmark, one.metric); });
    std::erase_if(node.dips, [&](const std::string& benchmark) { return !filter.has_metric(benchmark, ""); });
    std::erase_if(node.unverified,
                  [&](const std::string& benchmark) { return !filter.has_metric(benchmark, ""); });
    std::erase_if(node.references,
                  [&](const ReferenceResult& one) { return !filter.has_metric(one.benchmark, one.metric); });
    node.verdict = verdict_of(node.findings);
    node.problems = validator::diagnose(node.findings);
    node.explained = false;
}

NodeVerdict unmeasured(const std::string& node, const std::string& cohort) {
    const Finding gap{.severity = Verdict::inconclusive,
                      .symptom = Symptom::missing,
                      .against = Against::health,
                      .message = "it has no result that passes the filters"};
    return {node, cohort, Verdict::inconclusive, {gap}};
}

bool concerns(const FleetFinding& finding, const ResultFilter& filter,
              const std::vector<NodeVerdict>& nodes) {
    const auto has_named = [&](const std::string& name) {
        const std::size_t slash = std::min(name.find('/'), name.size());
        return filter.has_metric(name.substr(0, slash), name.substr(std::min(slash + 1, name.size())));
    };
    if (!has_subject(filter, finding.benchmark, finding.metric) &&
        std::ranges::none_of(finding.metrics, has_named))
        return false;
    // These two may name just the nodes that are the exception.
    const bool of_cohort = finding.kind == FleetFinding::Kind::change ||
                           finding.kind == FleetFinding::Kind::split || finding.nodes.empty();
    const std::set<std::string> members(finding.nodes.begin(), finding.nodes.end());
    return std::ranges::any_of(nodes, [&](const NodeVerdict& node) {
        return of_cohort ? finding.cohort.empty() || finding.cohort == node.cohort
                         : members.contains(node.node);
    });
}

}  // namespace

Judgement narrow(history::Store& store, Judgement judgement, const ResultFilter& filter,
                 const JudgeOptions& assessment) {
    if (filter.nodes.empty() && filter.benchmarks.empty() && filter.cohorts.empty()) return judgement;
    const ResultFilter in_period{filter.nodes, filter.benchmarks, filter.cohorts, assessment.oldest,
                                 assessment.until};
    const history::Selection measured(store, in_period);
    const std::set<std::string> scanned = scanned_nodes(store, in_period);
    std::set<std::string> unseen = filter.nodes;
    for (NodeVerdict& node : std::exchange(judgement.nodes, {})) {
        unseen.erase(node.node);
        if (!filter.has_node(node.node) || !filter.has_cohort(node.cohort)) continue;
        if (!filter.benchmarks.empty()) keep_benchmarks(node, filter);
        if (!node.findings.empty() || scanned.contains(node.node) ||
            std::ranges::binary_search(measured.nodes(), node.node, NaturalLess{})) {
            judgement.nodes.push_back(std::move(node));
        } else if (!filter.nodes.empty()) {
            judgement.nodes.emplace_back(unmeasured(node.node, node.cohort)).service = node.service;
        }
    }
    std::erase_if(judgement.retired, [&](const std::string& node) { return !filter.has_node(node); });
    for (const std::string& node : judgement.retired) unseen.erase(node);
    for (const std::string& node : unseen) judgement.nodes.push_back(unmeasured(node, ""));
    std::ranges::sort(judgement.nodes, NaturalLess{}, &NodeVerdict::node);
    std::erase_if(judgement.findings,
                  [&](const FleetFinding& finding) { return !concerns(finding, filter, judgement.nodes); });
    std::set<std::string_view> cohorts;
    for (const NodeVerdict& node : judgement.nodes) cohorts.insert(node.cohort);
    std::erase_if(judgement.sensitivity, [&](const Sensitivity& one) {
        return !cohorts.contains(one.cohort) || !filter.has_metric(one.benchmark, one.metric);
    });
    return judgement;
}

}  // namespace fleetvet::fleet
