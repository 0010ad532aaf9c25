#include "fleet/analysis/risk.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/results/telemetry.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "history/ledger/roster.hpp"
#include "history/planning/jobs.hpp"
#include "history/results/result_sweep.hpp"
#include "selector/risk/health_signals.hpp"
#include "selector/risk/model_selection.hpp"

namespace fleetvet::fleet {
namespace {

/// Half a year back, or less where that would take minutes to read.
Time start_of_signs(history::Store& store, Time until) {
    constexpr std::size_t max_medians = 500'000'000;
    Duration span = std::chrono::days{183};
    while (span > std::chrono::days{7} && count_medians(store, until - span, until) > max_medians) span /= 2;
    return until - span;
}

/// The fleet as it stood at `from` gives one sign a node, and each later result may give another.
void add_signs(history::Store& store, Time from, Time until, IncidentLog& log) {
    selector::HealthSignalExtractor reader;
    Time pending = unknown_time;
    sweep_snapshots(store, from, until, [&](const Snapshot& snapshot) {
        if (!log.nodes.contains(snapshot.node)) return;  // it is retired
        if (snapshot.time > std::max(pending, from)) reader.settle(pending, log);
        pending = snapshot.time;
        reader.add(snapshot);
    });
    reader.settle(pending, log);
}

}  // namespace

IncidentLog training_log(history::Store& store, Time until, std::optional<Time> fitted_at) {
    IncidentLog log = load_incident_log(store, until);
    if (log.incidents.size() >= selector::min_incidents_to_choose)
        add_signs(store, start_of_signs(store, fitted_at.value_or(until)), until, log);
    return log;
}

history::StoredRiskFit usable_risk_fit(history::Store& store, Time at) {
    std::optional<history::StoredRiskFit> stored = risk_fit_as_of(store, at);
    if (stored && !stored->fit.from_prior) return std::move(*stored);
    return {0, selector::fit_risk(training_log(store, at), at)};
}

selector::OffenderRanking offenders_from_store(history::Store& store, const IncidentLog& log, Time at,
                                               std::optional<Time> since) {
    constexpr std::chrono::days jobs_stale_after{30};
    const std::vector<FinishedJob> jobs =
        load_jobs(store, since.value_or(start_of_offender_window(store, at)), at);
    if (jobs.empty()) return {};
    std::map<std::string, Time> repairs;
    for (const Incident& incident : log.incidents) {
        if (incident.end <= at) repairs[incident.node] = std::max(repairs[incident.node], incident.end);
    }
    Roster roster = load_roster(store, at, at);
    roster.renamings = load_roster(store, at).renamings;  // all else in the store goes by today's names
    selector::OffenderRanking ranking = selector::rank_offenders(jobs, repairs, roster);
    if (at - ranking.to > jobs_stale_after) {
        ranking.warnings.push_back(
            fmt::format("the last imported job ended on {}, so the repeat offenders are those of "
                        "then; import the later jobs from sacct",
                        format_time(ranking.to).substr(0, 10)));
    }
    return ranking;
}

selector::FleetRisk risk_from_store(history::Store& store, Time at, Duration horizon,
                                    const std::vector<std::string>& more_nodes, const Judgement& judgement) {
    return outlook_from_store(store, at, horizon, more_nodes, judgement).risk;
}

Outlook outlook_from_store(history::Store& store, Time at, Duration horizon,
                           const std::vector<std::string>& more_nodes, const Judgement& judgement) {
    const history::StoredRiskFit usable = usable_risk_fit(store, at);
    IncidentLog log = load_incident_log(store, at);
    if (usable.fit.uses_signs) add_signs(store, at, at, log);
    const selector::OffenderRanking offenders = offenders_from_store(store, log, at);
    // The scheduler's jobs may run on more nodes than the fleet has, so they name it only if nothing else
    // does.
    const bool is_fleet_unknown = log.nodes.empty() && more_nodes.empty();
    for (const std::string& node : more_nodes) log.nodes.try_emplace(node, NodeWatch{at, Time::max()});
    selector::Doubts doubts;
    for (const selector::Offender& node : offenders.nodes) {
        if (node.raises_risk())
            doubts.insert({node.node,
                           {(node.rivals.empty() ? "a repeat offender: " : "perhaps a repeat offender: ") +
                                describe(node),
                            hazard_ratio(node)}});
        if (node.raises_risk() || is_fleet_unknown)
            log.nodes.try_emplace(node.node, NodeWatch{at, Time::max()});
    }
    for (const NodeVerdict& node : judgement.nodes) {
        const auto doubt = std::ranges::find_if(node.findings, is_telemetry, &Finding::benchmark);
        if (doubt == node.findings.end()) continue;
        doubts.insert({node.node, {doubt->message, selector::telemetry_hazard_ratio}});
        log.nodes.try_emplace(node.node, NodeWatch{at, Time::max()});
    }
    Outlook outlook{selector::fleet_risk(log, usable.fit, at, horizon, doubts)};
    for (const selector::Offender& node : offenders.nodes) {
        if (node.raises_risk()) outlook.offenders.emplace(node.node, node);
    }
    selector::FleetRisk& risk = outlook.risk;
    risk.version = usable.version;
    if (!outlook.offenders.empty())
        risk.warnings.insert(risk.warnings.end(), offenders.warnings.begin(), offenders.warnings.end());
    return outlook;
}

void refresh_risk_fit(history::Store& store, Time now) {
    const RiskFit last = risk_fit_as_of(store, now).value_or(history::StoredRiskFit{}).fit;
    if (!last.from_prior && now - last.until < std::chrono::days{7}) return;
    const IncidentLog log = training_log(store, now);
    const bool was_forced = !last.from_prior && last.trials.empty();
    const RiskFit fit = was_forced ? fit_risk_model(last.kind, selector::fleet_past(log, now), last.seed)
                                   : selector::fit_risk(log, now, last.seed);
    if (!fit.from_prior) add_risk_fit(store, fit, now);
}

void record_defects(history::Store& store, const Judgement& judgement, Time now) {
    history::Transaction transaction(store, history::Transaction::Mode::write);
    for (const NodeVerdict& node : judgement.nodes) {
        const auto defect = std::ranges::find_if(node.findings, is_certain_defect);
        if (defect != node.findings.end()) {
            open_defect(store, {node.node, now, still_open, "defect", defect->message});
        } else if (node.verdict == Verdict::healthy || node.verdict == Verdict::suspect) {
            close_defect(store, node.node, now);
        }
    }
    transaction.commit();
}

}  // namespace fleetvet::fleet
