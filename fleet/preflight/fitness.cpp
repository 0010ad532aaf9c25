#include "fleet/preflight/fitness.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/stats/ecdf.hpp"
#include "fleet/preflight/benchmark_choice.hpp"
#include "selector/plan/node_pick.hpp"
#include "validator/digests/digest_tally.hpp"

namespace fleetvet::fleet {
namespace {

using MetricKey =
    std::tuple<std::string_view, std::string_view, std::string_view>;  // cohort, benchmark, metric

/// For each speed, the logarithm of the weakest device's latest result, so signed that higher is better.
std::map<MetricKey, double> levels_in(const std::vector<Record>& records) {
    std::map<MetricKey, std::pair<Time, double>> latest;
    for (const Record& one : records) {
        if (one.outcome != Outcome::ok || one.values.empty() || one.better == Better::unknown ||
            !is_performance_metric(one))
            continue;
        const double level = (one.better == Better::higher ? 1 : -1) * std::log(median_of(one.values));
        if (!std::isfinite(level)) continue;
        auto& [time, weakest] =
            latest.try_emplace({one.cohort, one.benchmark, one.metric}, one.time, level).first->second;
        weakest = std::exchange(time, one.time) == one.time ? std::min(weakest, level) : level;
    }
    std::map<MetricKey, double> levels;
    for (const auto& [key, result] : latest) levels.emplace(key, result.second);
    return levels;
}

/// Each node's mean loss over its metrics against its cohort's middle node, as a logarithm. It ranks nodes,
/// and judges none.
std::vector<double> speed_losses(const std::vector<std::string>& nodes, const NodeTests& tests) {
    std::map<MetricKey, std::vector<std::pair<double, std::size_t>>> columns;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        for (const auto& [key, level] : levels_in(tests.records.at(nodes[i])))
            columns[key].emplace_back(level, i);
    }
    std::vector<double> losses(nodes.size());
    std::vector<double> metrics(nodes.size());
    for (auto& [key, column] : columns) {
        std::ranges::sort(column);
        const double usual = column[column.size() / 2].first;
        for (const auto& [level, i] : column) losses[i] += (usual - level - losses[i]) / ++metrics[i];
    }
    return losses;
}

/// Whether the node is healthy only since most of its cohort is as slow.
bool is_outrun(const NodeVerdict& node, const std::vector<FleetFinding>& findings) {
    return std::ranges::any_of(findings, [&](const FleetFinding& one) {
        return one.kind == FleetFinding::Kind::split && one.severity == Verdict::inconclusive &&
               one.cohort == node.cohort && std::ranges::count(one.nodes, node.node) == 0;
    });
}

/// Where a vote has no clear majority, as among two or three devices, the nodes that gave other bits than the
/// most devices did.
std::set<std::string_view> dissenters(const NodeTests& tests) {
    using validator::DigestResult;
    std::set<std::pair<std::string_view, std::string_view>> undecided;  // cohorts and benchmarks
    for (const FleetFinding& one : tests.judgement.findings) {
        if (one.kind == FleetFinding::Kind::no_majority) undecided.emplace(one.cohort, one.benchmark);
    }
    SnapshotBuilder builder;
    for (const auto& [node, records] : tests.records) {
        for (const Record& one : records) {
            if (!one.digest.empty() && undecided.contains({one.cohort, one.benchmark})) builder.add(one);
        }
    }
    const std::vector<Snapshot> snapshots = builder.finish();
    std::map<std::uint64_t, std::map<std::string, std::vector<DigestResult>>> by_work;  // and node
    for (const Snapshot& snapshot : snapshots) {
        for (const DigestResult& one : validator::digests_in(snapshot))
            by_work[one.work][snapshot.node].push_back(one);
    }
    std::set<std::string_view> nodes;
    for (const auto& [work, by_node] : by_work) {
        validator::DigestTally tally;
        for (const auto& [node, results] : by_node) tally.add(results);
        const auto dissents = [&](const DigestResult& one) {
            return tally.devices_with(one.digest()) < tally.most_devices();
        };
        for (const auto& [node, results] : by_node) {
            if (std::ranges::any_of(results, dissents)) nodes.insert(tests.records.find(node)->first);
        }
    }
    return nodes;
}

/// The nodes that gave a benchmark's results for fewer devices than a good part of their cohort did, as where
/// a driver is missing. Where most have more, a finding says so already.
std::set<std::string_view> short_of_devices(const std::vector<std::string>& nodes, const NodeTests& tests) {
    using Counts = std::vector<std::pair<std::size_t, std::string_view>>;    // devices, and their node
    std::map<std::pair<std::string_view, std::string_view>, Counts> counts;  // by cohort and benchmark
    for (const std::string& node : nodes) {
        std::map<std::pair<std::string_view, std::string_view>, std::set<std::string_view>> devices;
        for (const Record& one : tests.records.at(node)) {
            if (is_monitor(one.benchmark)) continue;
            std::set<std::string_view>& own = devices[{one.cohort, one.benchmark}];
            if (one.outcome == Outcome::ok) own.insert(one.device);
        }
        for (const auto& [key, own] : devices) counts[key].emplace_back(own.size(), node);
    }
    std::set<std::string_view> found;
    for (auto& [key, column] : counts) {
        std::ranges::sort(column);
        const std::size_t upper_quartile = column[column.size() * 3 / 4].first;
        for (const auto& [devices, node] : column) {
            if (devices < upper_quartile) found.insert(node);
        }
    }
    return found;
}

bool leaves_unmeasured(const Finding& finding) {
    return finding.severity == Verdict::inconclusive && !lacks_standard(finding) && !finding.is_of_speed();
}

/// Whether it says that the kernel's log or one of the node's sensors was not read, as takes root on some
/// sites.
bool is_of_unread_source(const Finding& finding) {
    return (reads_whole_log(finding.benchmark) || is_node_health(finding.benchmark)) &&
           (finding.outcome == Outcome::unsupported || finding.symptom == Symptom::missing);
}

}  // namespace

std::vector<std::string> fit_by_themselves(const NodeTests& tests, const PolicyOverlay& overlay) {
    std::map<std::string_view, std::size_t> answering;                                           // by cohort
    std::map<std::pair<std::string_view, std::string_view>, std::set<std::string_view>> unread;  // and watch
    for (const NodeVerdict& node : tests.judgement.nodes) {
        if (!tests.answering.contains(node.node)) continue;
        ++answering[node.cohort];
        for (const Finding& one : node.findings) {
            if (is_of_unread_source(one)) unread[{node.cohort, one.benchmark}].insert(node.node);
        }
    }
    std::vector<std::string> fit;
    for (const NodeVerdict& node : tests.judgement.nodes) {
        const auto disqualifies = [&](const Finding& one) {
            if (one.is_bad()) return true;
            if (is_of_unread_source(one) &&
                unread[{node.cohort, one.benchmark}].size() == answering[node.cohort])
                return false;
            return leaves_unmeasured(one) && !overlay.excuses(node, one);
        };
        if (std::ranges::none_of(node.findings, disqualifies)) fit.push_back(node.node);
    }
    std::ranges::sort(fit, NaturalLess{});
    return fit;
}

std::vector<std::string> pick_nodes(const PreflightJob& job, const std::vector<std::string>& fit,
                                    std::size_t count, const NodeTests& tests, const NetworkTests& network,
                                    std::vector<std::string>& warnings) {
    if (fit.empty()) return {};
    std::map<std::string_view, const NodeVerdict*> verdicts;
    for (const NodeVerdict& node : tests.judgement.nodes) verdicts[node.node] = &node;
    // What all nodes lack, such as a kernel log, is no reason to prefer one.
    const auto doubts_of = [](const NodeVerdict& node) { return node.findings.size(); };
    std::size_t fewest_doubts = SIZE_MAX;
    for (const std::string& node : fit)
        fewest_doubts = std::min(fewest_doubts, doubts_of(*verdicts.at(node)));
    const std::vector<double> losses = speed_losses(fit, tests);
    const std::vector<double> risks = risks_of(job, fit);
    std::set<std::string_view> doubted = dissenters(tests);
    doubted.merge(short_of_devices(fit, tests));
    std::vector<selector::PickCandidate> candidates;
    for (std::size_t i = 0; i < fit.size(); ++i) {
        const NodeVerdict& node = *verdicts.at(fit[i]);
        const bool in_doubt = network.in_doubt.contains(node.node) || doubted.contains(node.node) ||
                              tests.stalled.contains(node.node) ||
                              is_outrun(node, tests.judgement.findings) || doubts_of(node) > fewest_doubts;
        candidates.push_back({in_doubt, losses[i] + risks[i]});
    }

    const std::vector<SwitchPath> paths = paths_of(job.assessment.topology, fit);
    std::vector<std::string> unplaced;
    for (std::size_t i = 0; i < fit.size(); ++i) {
        if (paths[i].empty()) unplaced.push_back(fit[i]);
    }
    if (count < fit.size() && !job.assessment.topology.paths.empty() && !unplaced.empty())
        warnings.push_back(compress_hostlist(unplaced) +
                           ": not in the topology, so each counts as under a switch of its own");
    const SwitchTree tree(paths);
    std::set<SwitchId> slow_uplinks;
    for (SwitchId id = 0; id < tree.switches().size(); ++id) {
        if (network.slow_uplinks.contains(tree[id].name)) slow_uplinks.insert(id);
    }
    const Members members = pick_hosts(tree, candidates, slow_uplinks, count);
    std::vector<std::string> picked;
    std::vector<std::string> in_doubt;
    for (const HostId host : members) {
        picked.push_back(fit[host]);
        if (candidates[host].in_doubt) in_doubt.push_back(fit[host]);
    }
    if (!in_doubt.empty())
        warnings.push_back(compress_hostlist(in_doubt) + ": in the list, though in doubt and not cleared");
    for (const SwitchId id : tree.route(members).below) {
        if (slow_uplinks.contains(id))
            warnings.push_back(
                fmt::format("the job would cross the uplinks of {}, which may be slow", tree[id].name));
    }
    return picked;
}

}  // namespace fleetvet::fleet
