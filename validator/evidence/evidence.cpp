#include "validator/evidence/evidence.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/base/text.hpp"
#include "core/results/part_ids.hpp"
#include "core/results/result_filter.hpp"
#include "validator/evidence/impossible_values.hpp"

namespace fleetvet::validator {
namespace {

/// Snapshots are large and natural order is slow, so the nodes are sorted, and each snapshot is moved once.
std::vector<NodeResults> group_by_node(std::vector<Snapshot>& snapshots, const Roster& roster) {
    std::unordered_map<std::string, std::vector<Snapshot*>> by_node;
    for (Snapshot& snapshot : snapshots) by_node[snapshot.node].push_back(&snapshot);
    std::vector<NodeResults> nodes;
    nodes.reserve(by_node.size());
    for (auto& [name, own] : by_node) {
        if (roster.service_of(name) == Service::retired) continue;
        std::ranges::sort(own, [](const Snapshot* a, const Snapshot* b) { return b->precedes(*a); });
        NodeResults& node = nodes.emplace_back(NodeResults{name, own[0]->cohort});
        node.snapshots.reserve(own.size());
        for (Snapshot* snapshot : own) node.snapshots.push_back(std::move(*snapshot));
    }
    std::ranges::sort(nodes, NaturalLess{}, &NodeResults::node);
    return nodes;
}

bool has_benchmark(const Snapshot& snapshot, const std::string& benchmark) {
    return std::ranges::any_of(*snapshot.layout,
                               [&](const auto& one) { return one->benchmark == benchmark; });
}

/// Takes benchmarks out of snapshots, which go on sharing their layouts.
class BenchmarkRemover {
public:
    void remove(Snapshot& snapshot, const std::string& benchmark) {
        const auto is_other = [&](const Series& one) { return one.benchmark != benchmark; };
        const SeriesChoice& rest =
            choices_.try_emplace({snapshot.layout, benchmark}, snapshot.layout, is_other).first->second;
        snapshot = rest.apply(std::move(snapshot));
    }

private:
    std::map<std::pair<std::shared_ptr<const Layout>, std::string>, SeriesChoice> choices_;
};

/// A result that was stored before its own time was measured before all that was stored after it, and so
/// gives way to that even once its time has come.
void drop_future(NodeResults& node, const EvidenceRules& rules, BenchmarkRemover& remover) {
    std::map<std::string, Time> future;
    for (Snapshot& snapshot : node.snapshots) {
        const bool is_future = rules.is_future(snapshot.time);
        if (!is_future && !snapshot.is_misdated) continue;
        const std::shared_ptr<const Layout> layout = snapshot.layout;
        for (std::size_t i = 0; i < layout->size(); ++i) {
            const std::string& benchmark = (*layout)[i]->benchmark;
            if (i > 0 && (*layout)[i - 1]->benchmark == benchmark) continue;
            const auto is_real = [&](const Snapshot& other) {
                return !rules.is_future(other.time) && has_benchmark(other, benchmark) &&
                       (is_future || (!other.is_misdated && other.sequence > snapshot.sequence));
            };
            const bool has_real = std::ranges::any_of(node.snapshots, is_real);
            if (is_future && !has_real) future.try_emplace(benchmark, snapshot.time);
            if (is_future || has_real) remover.remove(snapshot, benchmark);
        }
    }
    node.future = {future.begin(), future.end()};
}

void drop_benchmarks_that_left(NodeResults& node, const NodeSuites& suites, BenchmarkRemover& remover) {
    for (Snapshot& snapshot : node.snapshots) {
        for (const auto& [benchmark, when] : suites.dropped) {
            if (snapshot.time < when) remover.remove(snapshot, benchmark);
        }
    }
    std::erase_if(node.future, [&](const auto& one) { return suites.dropped.contains(one.first); });
}

void count_fresh(std::vector<NodeResults>& nodes, const EvidenceRules& rules) {
    std::map<std::string_view, Time> newest;
    for (const NodeResults& node : nodes) {
        if (!node.snapshots.empty())
            newest[node.cohort] = std::max(newest[node.cohort], node.snapshots[0].time);
    }
    for (NodeResults& node : nodes) {
        const Time since = rules.fresh_since(newest[node.cohort]);
        const auto is_fresh = [&](const Snapshot& one) { return rules.is_fresh(one.time, since); };
        node.fresh = static_cast<std::size_t>(
            std::ranges::stable_partition(node.snapshots, is_fresh).begin() - node.snapshots.begin());
    }
}

}  // namespace

bool is_positive(const Criterion* criterion) {
    // A metric that varies more, such as a time spent waiting, may well be 0 at times.
    constexpr double max_tolerance = 1;
    return criterion != nullptr && criterion->scale.kind == Scale::Kind::ratio &&
           criterion->tolerance < max_tolerance;
}

Time EvidenceRules::fresh_since(Time newest) const {
    return max_age ? std::max(since, (is_archive ? newest : now) - *max_age) : since;
}

bool EvidenceRules::has_left_suite(const Snapshot& snapshot, const std::string& benchmark) const {
    const NodeSuites* own = suites.of(snapshot.node);
    return own != nullptr && own->dropped.contains(benchmark) && snapshot.time < own->dropped.at(benchmark);
}

std::vector<NodeResults> gather_evidence(std::vector<Snapshot> snapshots, const JudgementSettings& settings,
                                         const EvidenceRules& rules) {
    std::vector<NodeResults> nodes = group_by_node(snapshots, rules.roster);
    BenchmarkRemover remover;
    for (NodeResults& node : nodes) {
        drop_future(node, rules, remover);
        if (const NodeSuites* suites = rules.suites.of(node.node))
            drop_benchmarks_that_left(node, *suites, remover);
        std::erase_if(node.snapshots, [](const Snapshot& one) { return one.size() == 0; });
        prefer_uuids(node.snapshots);
        if (!node.snapshots.empty()) node.cohort = node.snapshots[0].cohort;
    }
    count_fresh(nodes, rules);
    if (rules.screens_values) reject_impossible_values(nodes, settings, rules);
    return nodes;
}

}  // namespace fleetvet::validator
