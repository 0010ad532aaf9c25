#include "fleet/reporting/gauges.hpp"

#include <algorithm>

#include "fleet/analysis/filter.hpp"
#include "fleet/analysis/risk.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/reporting/standing.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/notify/announced.hpp"
#include "history/notify/outbox.hpp"
#include "history/results/latest_runs.hpp"
#include "report/html/heat_map.hpp"
#include "report/prometheus.hpp"

namespace fleetvet::fleet {
namespace {

void add_deviations(const report::ReportContent& content, report::FleetStatus& status) {
    const report::HeatMap heat_map(content);
    for (const NodeVerdict& node : content.judgement.nodes) {
        std::map<std::string, double>& worst = status.nodes[node.node].deviations;
        const auto add = [&](const std::string& benchmark, std::optional<double> deviation) {
            if (deviation)
                worst[benchmark] =
                    std::min(*deviation, worst.try_emplace(benchmark, *deviation).first->second);
        };
        const std::span<const report::Weakest> weakest = heat_map.weakest(heat_map.find_node(node.node));
        for (std::size_t i = 0; i < weakest.size(); ++i)
            add(heat_map.benchmarks()[i], weakest[i].worst_deviation);
        for (const Finding& finding : node.findings) add(finding.benchmark, finding.deviation);
    }
}

void add_ages(history::Store& store, const ResultFilter& filter, Time now, report::FleetStatus& status) {
    for (const auto& [node, runs] : latest_runs(store, now)) {
        Time newest = unknown_time;
        for (const auto& [benchmark, run] : runs) {
            if (!run.unsupported && filter.has_metric(benchmark, "")) newest = std::max(newest, run.time);
        }
        if (newest != unknown_time) status.nodes[node].age = now - newest;
    }
}

}  // namespace

std::string gauges_of(FleetView& view, const ResultFilter& filter, Time now) {
    history::Store& store = view.store();
    history::Transaction one_moment(store, history::Transaction::Mode::read);
    const validator::References references = view.references(criteria_in_force(store));
    report::FleetStatus status{narrow(store, view.judge(references), filter, view.options()),
                               current_holds(store), last_fleet_night(store, history::Nights::finished)};
    const std::map<std::string, std::string> cohorts = known_nodes(store);
    std::erase_if(status.holds, [&](const auto& hold) {
        const auto cohort = cohorts.find(hold.first);
        return view.index().rules().roster.service_of(hold.first) == Service::retired ||
               !filter.has_node(hold.first) ||
               !filter.has_cohort(cohort == cohorts.end() ? "" : cohort->second);
    });
    status.blocked = blocked_holds(store, now);
    status.waivers = view.index().rules().roster.waivers;
    status.faults = standing_faults(store);
    for (auto& [node, steps] : repairs_of_holds(store)) status.nodes[node].repair = std::move(steps.back());
    status.undelivered_messages = list_outbox(store).size();
    add_deviations({status.judgement, view.index(), references, filter}, status);
    add_ages(store, filter, now, status);
    const Outlook outlook = outlook_from_store(store, now, std::chrono::days{1}, {}, status.judgement);
    for (const selector::NodeRisk& node : outlook.risk.nodes) status.nodes[node.node].risk = node.probability;
    for (const auto& [node, offender] : outlook.offenders)
        status.nodes[node].offender = to_string(offender.standing);
    one_moment.commit();
    return format_prometheus(status);
}

}  // namespace fleetvet::fleet
