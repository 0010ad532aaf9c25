#include "fleet/nightly/night_scan.hpp"

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "fleet/dispatch/next_task.hpp"

namespace fleetvet::fleet {
namespace {

/// Those whose newest run of it measured something.
std::set<std::string> nodes_with_results_of(const validator::FleetIndex& fleet,
                                            const std::string& benchmark) {
    std::map<std::string, std::pair<Time, bool>> newest;
    for (const validator::FleetIndex::Node& node : fleet.nodes()) {
        for (const Snapshot& snapshot : node.snapshots) {
            for (const auto& series : *snapshot.layout) {
                if (series->benchmark != benchmark) continue;
                auto& so_far = newest[node.name];
                so_far = std::max(so_far, {snapshot.time, series->outcome == Outcome::ok});
            }
        }
    }
    std::set<std::string> nodes;
    for (const auto& [node, result] : newest) {
        if (result.second) nodes.insert(node);
    }
    return nodes;
}

/// The nodes whose link the judgement blames, and those behind a part of the network that it does.
std::set<std::string> awaiting_scan(const Judgement& judgement, const std::string& benchmark) {
    std::set<std::string> nodes;
    for (const NodeVerdict& node : judgement.nodes) {
        const auto blames_link = [&](const Finding& one) {
            return one.symptom == Symptom::link && one.is_bad() && one.benchmark == benchmark;
        };
        if (std::ranges::any_of(node.findings, blames_link)) nodes.insert(node.node);
    }
    for (const FleetFinding& finding : judgement.findings) {
        if (finding.is_of_network() && finding.severity >= Verdict::suspect && finding.benchmark == benchmark)
            nodes.insert(finding.nodes.begin(), finding.nodes.end());
    }
    return nodes;
}

/// One that is defective only for its link must be scanned again, or nothing could clear it.
std::set<std::string> condemned_nodes(const Judgement& judgement) {
    const auto condemns = [](const Finding& one) {
        return is_certain_defect(one) && one.symptom != Symptom::link;
    };
    std::set<std::string> nodes;
    for (const NodeVerdict& node : judgement.nodes) {
        if (std::ranges::any_of(node.findings, condemns)) nodes.insert(node.node);
    }
    return nodes;
}

/// Those of `fit` that await a scan, and partners for them: first those that the night has visited anyway.
std::vector<std::string> rescan_of(std::vector<std::string> fit, const std::set<std::string>& awaiting,
                                   const RunResults& measured, bool all_visited_too) {
    const auto rank = [&](const std::string& node) {
        return awaiting.contains(node) ? 0 : measured.tasks.contains(node) ? 1 : 2;
    };
    std::ranges::stable_sort(fit, {}, rank);
    const auto count = [&](int of) { return static_cast<std::size_t>(std::ranges::count(fit, of, rank)); };
    const std::size_t with_partners =
        count(0) == 0 ? 0 : count(0) + std::max(count(0), 2 * min_nodes_to_scan - 1);
    fit.resize(std::min(fit.size(), std::max(with_partners, all_visited_too ? count(0) + count(1) : 0)));
    std::ranges::sort(fit, NaturalLess{});
    return fit;
}

}  // namespace

std::vector<std::string> scan_tonight(NightJudge& judge, Launcher& launcher, RunSpec run_spec,
                                      const NightScan& scan, RunResults& measured) {
    FleetView& view = judge.view();
    std::vector<std::string>& nodes = run_spec.nodes;
    const std::string& benchmark = scan.job.benchmark.name;
    std::erase_if(nodes, [&](const std::string& node) {
        const auto tasks = measured.tasks.find(node);
        if (tasks == measured.tasks.end()) return false;
        return tasks->second.back().state != Task::State::done ||
               (!scan.was_asked_for && !scan.is_on_budget &&
                std::ranges::count(measured_in(tasks->second), benchmark) == 0);
    });
    if (!scan.was_asked_for && nodes.size() >= min_nodes_to_scan) {
        const std::set<std::string> with_cards = nodes_with_results_of(view.index(), benchmark);
        std::erase_if(nodes, [&](const std::string& node) { return !with_cards.contains(node); });
    }
    if (nodes.size() >= min_nodes_to_scan) {
        if (std::vector<std::string> asleep = leave_asleep(launcher, nodes); !asleep.empty())
            measured.warnings["not scanned: powered down since, and left asleep without --wake"] =
                std::move(asleep);
        const Judgement judgement = judge.everyone();
        const std::set<std::string> condemned = condemned_nodes(judgement);
        std::erase_if(nodes, [&](const std::string& node) { return condemned.contains(node); });
        if (scan.is_on_budget)
            nodes = rescan_of(std::move(nodes), awaiting_scan(judgement, benchmark), measured,
                              scan.was_asked_for);
    }
    if (nodes.size() < min_nodes_to_scan) {
        if (scan.was_asked_for && !nodes.empty())
            measured.warnings["not scanned, since a scan needs four nodes that are fit for it"] = nodes;
        return {};
    }

    const ScanResult result = run_scan(view.store(), launcher, run_spec, scan.job, view.options());
    store_scan(view.store(), result);
    for (const auto& [warning, about] : result.warnings) measured.warnings[warning] = about;
    measured.interrupted = !result.scan.complete;
    return nodes;
}

}  // namespace fleetvet::fleet
