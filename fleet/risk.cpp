#include "fleet/risk.hpp"

#include <algorithm>

#include "fleet/next_task.hpp"
#include "history/result_sweep.hpp"
#include "selector/model_choice.hpp"
#include "selector/signs.hpp"

namespace fleetvet {
namespace {

constexpr std::chrono::days sign_span{183};

/// The fleet as it stood at `from` gives one sign a node, and each later result may give another.
void add_signs(Store& store, Time from, Time until, IncidentLog& log) {
    SignReader reader;
    Time pending = unknown_time;
    sweep_snapshots(store, from, until, [&](const Snapshot& snapshot) {
        if (snapshot.time > std::max(pending, from)) reader.settle(pending, log);
        pending = snapshot.time;
        reader.add(snapshot);
    });
    reader.settle(pending, log);
}

}  // namespace

IncidentLog training_log(Store& store, Time until, std::optional<Time> fitted_at) {
    IncidentLog log = load_incident_log(store, until);
    if (log.incidents.size() >= fewest_incidents_to_choose)
        add_signs(store, fitted_at.value_or(until) - sign_span, until, log);
    return log;
}

StoredRiskFit usable_risk_fit(Store& store, Time at) {
    if (std::optional<StoredRiskFit> stored = risk_fit_as_of(store, at)) return std::move(*stored);
    return {0, fit_risk(training_log(store, at), at)};
}

FleetRisk risk_from_store(Store& store, Time at, Duration horizon,
                          const std::vector<std::string>& more_nodes) {
    const StoredRiskFit usable = usable_risk_fit(store, at);
    IncidentLog log = load_incident_log(store, at);
    if (usable.fit.uses_signs) add_signs(store, at, at, log);
    for (const std::string& node : more_nodes) log.nodes.try_emplace(node, NodeWatch{at, Time::max()});
    FleetRisk risk = fleet_risk(log, usable.fit, at, horizon);
    risk.version = usable.version;
    return risk;
}

void record_defects(Store& store, const Judgement& judgement, Time now) {
    Transaction transaction(store, Transaction::Mode::write);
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

}  // namespace fleetvet
