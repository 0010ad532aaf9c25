#include "demo/nights.hpp"

#include <algorithm>

#include "fleet/analysis/planning.hpp"
#include "fleet/analysis/risk.hpp"
#include "fleet/notify/collect.hpp"
#include "fleet/notify/message.hpp"
#include "fleet/notify/wording.hpp"
#include "fleet/repair/repair_plan.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/planning/yields.hpp"
#include "history/results/results.hpp"
#include "history/results/scans.hpp"

namespace fleetvet::demo {
namespace {

fleet::RunEvidence store_results(history::Store& store, const DemoFleet& fleet, const Night& night,
                                 Time end) {
    fleet::RunEvidence tonight{night.started};
    std::vector<Snapshot> results;
    for (const Snapshot& snapshot : fleet.snapshots) {
        if (snapshot.time < night.started || snapshot.time > end) continue;
        results.push_back(snapshot);
        tonight.completed.insert(snapshot.node);
        tonight.inspected.insert(snapshot.node);
        std::vector<std::string>& measured = tonight.measured[snapshot.node];
        for (const auto& series : *snapshot.layout) {
            if (measured.empty() || measured.back() != series->benchmark)
                measured.push_back(series->benchmark);
        }
    }
    add_snapshots(store, results);
    for (const auto& [node, benchmarks] : tonight.measured) {
        Task task{.node = node, .benchmarks = benchmarks, .measured = benchmarks, .state = Task::State::done};
        save_task(store, night.id, task);
    }
    return tonight;
}

void hold_and_release(history::Store& store, const Judgement& judgement, const fleet::RunEvidence& tonight,
                      std::size_t fleet_size, Time now) {
    const fleet::QuarantineState state{now, fleet_size, current_holds(store), {}, audit_log(store)};
    for (QuarantineAction action : plan_quarantine(judgement, tonight, state, {})) {
        action.time = now;
        record_action(store, action);
    }
}

/// The site has a command to reboot and one to open a ticket, and both succeed. Returns whether a node awaits
/// its retest.
bool repair(history::Store& store, const Judgement& judgement, const fleet::RunEvidence& tonight, Time now) {
    const fleet::RepairSettings settings{.steps = {{Action::reboot, {"reboot"}}}, .ticket = {"ticket"}};
    const std::map<std::string, Hold> holds = current_holds(store);
    bool has_mended = false;
    for (const NodeVerdict& node : judgement.nodes) {
        if (!holds.contains(node.node)) continue;
        std::vector<Repair> so_far = repairs(store);
        std::erase_if(so_far, [&](const Repair& step) { return step.node != node.node; });
        std::optional<Repair> step =
            next_repair(node.node, diagnosis_of(node, tonight), so_far, std::nullopt, settings, now);
        if (!step) continue;
        step->state = Repair::State::done;
        step->began = now;
        save_repair(store, *step);
        if (const auto line = audit_line(*step, settings, now)) record_action(store, *line);
        has_mended = has_mended || !step->is_ticket;
    }
    return has_mended;
}

/// Returns its verdicts, after those of any retest that follows it have been dealt with too.
Judgement live_night(fleet::FleetView& view, const DemoFleet& fleet, Time start, Duration length) {
    history::Store& store = view.store();
    const Time end = start + length;
    const Night night = begin_night(store, "synthetic", start);
    if (length == retest_length) mark_as_retest(store, night.id);
    fleet::RunEvidence tonight = store_results(store, fleet, night, end);
    if (start == fleet.nights.back()) add_scan(store, fleet.scan);
    Judgement judgement = view.judge(view.references(view.learn().criteria));
    std::erase_if(judgement.nodes,
                  [&](const NodeVerdict& node) { return !tonight.completed.contains(node.node); });
    fleet::record_defects(store, judgement, end);
    for (const NodeVerdict& node : judgement.nodes) {
        if (const auto defect = fleet::defect_in(node, tonight.measured[node.node], start))
            add_found_defect(store, night.id, *defect);
    }
    hold_and_release(store, judgement, tonight, fleet.nodes.size(), end);
    finish_night(store, night.id, judgement, end);
    if (repair(store, judgement, tonight, end))
        live_night(view, fleet, end + std::chrono::minutes{1}, retest_length);
    return judgement;
}

}  // namespace

LivedNights live_through(fleet::FleetView& view, const DemoFleet& fleet,
                         const std::function<void(std::size_t done, std::size_t nights)>& progress) {
    LivedNights lived;
    std::size_t done = 0;
    for (const Time start : fleet.nights) {
        if (progress) progress(done++, fleet.nights.size());
        lived.judgement = live_night(view, fleet, start, night_length);
        std::vector<NewsItem> news =
            fleet::collect_news(view.store(), {}, {fleet::Collector::Role::controller}).changes;
        std::erase_if(news, [&](const NewsItem& change) { return change.node != fleet.looping_node; });
        if (!news.empty()) lived.loop.push_back({start, fleet::change_lines(fleet::condensed(news))});
    }
    return lived;
}

}  // namespace fleetvet::demo
