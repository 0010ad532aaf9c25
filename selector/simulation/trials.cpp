#include "selector/simulation/trials.hpp"

#include <algorithm>
#include <mutex>

#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "selector/risk/model_selection.hpp"

namespace fleetvet::selector {
namespace {

EventHistory replayable(const Scenario& scenario, const IncidentLog& log) {
    Time last = unknown_time;
    for (const Incident& incident : log.incidents) last = std::max(last, incident.start);
    EventHistory past = fleet_past(log, last);
    if (past.nodes.empty() || past.first + scenario.incidents.history + scenario.duration > last) {
        throw Error(
            "the incidents span {:.1f} days, too few for {:g} days of history and {:g} of simulation; "
            "shorten those with --history and --duration",
            in_days(last - past.first), in_days(scenario.incidents.history), in_days(scenario.duration));
    }
    return past;
}

std::string describe_models(const std::vector<RiskFit>& fits, const Scenario& scenario) {
    std::vector<std::string> kinds;
    for (const RiskFit& fit : fits) {
        const std::string kind = fit.from_prior ? "the prior" : std::string(to_string(fit.kind));
        if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
    }
    return fmt::format("Risk model: {}, fitted to the {:g} days before the start.", join(kinds, " or "),
                       in_days(scenario.incidents.history));
}

std::string describe_slow_nodes(const Scenario& scenario) {
    const Scenario::Slow& slow = scenario.slow;
    const std::string nodes =
        slow.sizes.empty() ? "none"
                           : fmt::format("synthetic; a node turns slow once in {:g} days, by {:g} to {:g}%",
                                         in_days(slow.every), 100 * std::ranges::min(slow.sizes),
                                         100 * std::ranges::max(slow.sizes));
    return fmt::format("Slow nodes: {}. False alarms: {:g}% of full sets.", nodes,
                       100 * scenario.validator.false_alarms);
}

}  // namespace

RiskFit fit_for_scenario(const Scenario& scenario, const IncidentLog& log, Time start) {
    return scenario.selector.model ? fit_risk_model(*scenario.selector.model, fleet_past(log, start))
                                   : fit_risk(log, start);
}

RunTotals Trial::run_selector(const PlanSettings& settings, const RiskModel& risk) const {
    return run(*selector_policy(scenario, settings, risk, faults.pasts(), faults.start()));
}

Trials::Trials(Scenario scenario, std::span<const TraceJob> jobs, const IncidentLog* log, OnSeed on_seed)
    : scenario_(std::move(scenario)),
      jobs_(jobs),
      on_seed_(std::move(on_seed)),
      fits_(scenario_.seeds),
      equal_risks_(scenario_.seeds) {
    const auto fit = [&](std::size_t i, const IncidentLog& past, Time start) {
        fits_[i] = fit_for_scenario(scenario_, past, start);
        equal_risks_[i] = fit_risk_model(RiskModelKind::constant, fleet_past(past, start));
    };
    if (log == nullptr) {
        parallel_for(scenario_.seeds, [&](std::size_t i) {
            const FaultSource faults = faults_of(i);
            fit(i, faults.drawn_history(), faults.start());
        });
        return;
    }
    replayed_ = replayable(scenario_, *log);
    scenario_.cluster.nodes = replayed_->nodes.size();
    fit(0, *log, replayed_->first + scenario_.incidents.history);
    std::fill(fits_.begin() + 1, fits_.end(), fits_[0]);
    std::fill(equal_risks_.begin() + 1, equal_risks_.end(), equal_risks_[0]);
}

SimulationSetting Trials::setting() const {
    return {.scenario = scenario_.name,
            .sources = {describe_slow_nodes(scenario_), describe_models(fits_, scenario_)},
            .nodes = scenario_.cluster.nodes,
            .days = in_days(scenario_.duration),
            .seeds = scenario_.seeds};
}

FaultSource Trials::faults_of(std::size_t index) const {
    const std::uint64_t seed = scenario_.first_seed + index;
    return replayed_ ? FaultSource(scenario_, seed, *replayed_) : FaultSource(scenario_, seed);
}

void Trials::for_each(const std::function<void(const Trial&, std::size_t)>& work, std::size_t limit) const {
    std::mutex one_writer;
    parallel_for(std::min(limit, scenario_.seeds), [&](std::size_t i) {
        const FaultSource faults = faults_of(i);
        const JobQueue queue(scenario_, jobs_, faults.seed());
        const std::unique_ptr<RiskModel> model = make_risk_model(fits_[i]);
        work({scenario_, faults, queue, *model, equal_risks_[i]}, i);
        const std::lock_guard lock(one_writer);
        if (on_seed_) on_seed_();
    });
}

std::vector<double> by_seed(const Runs& runs, const Figure& figure) {
    std::vector<double> values(runs.size());
    std::ranges::transform(runs, values.begin(), figure);
    return values;
}

std::vector<double> by_seed(const Runs& ours, const Runs& theirs, const Figure& figure) {
    std::vector<double> values = by_seed(ours, figure);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] -= figure(theirs[i]);
    return values;
}

double validation_hours(const RunTotals& run) {
    return 24 * in_days(run.validating);
}

}  // namespace fleetvet::selector
