#include "selector/simulation/compare_policies.hpp"

#include <array>

#include "selector/simulation/baselines.hpp"
#include "selector/simulation/estimate.hpp"
#include "selector/simulation/night_replay.hpp"

namespace fleetvet::selector {
namespace {

/// After them come the selector's runs at each threshold of the trade-off.
enum Policy : std::size_t {
    none,
    full,
    periodic,
    at_random,
    selector,
    ideal,
    by_size,
    by_age,
    equal_risk,
    policy_count
};
constexpr std::array policy_names{"none",  "full", "periodic", "random",    "selector",
                                  "ideal", "size", "age",      "equal-risk"};

double in_hours(Duration duration) {
    return 24 * in_days(duration);
}

double incidents_in(const RunTotals& run) {
    return static_cast<double>(run.incidents);
}

double job_hours(const RunTotals& run) {
    return in_hours(run.useful + run.lost + run.slowed);
}

double useful_hours(const RunTotals& run) {
    return in_hours(run.useful);
}

/// All but the baselines that are tuned.
void run_seed(const Trial& trial, std::size_t index, std::vector<Runs>& runs) {
    const Scenario& scenario = trial.scenario;
    const PlanSettings& settings = scenario.selector.settings;
    const auto at_share = [&](double share) { return random_policy(scenario, share, trial.faults.seed()); };
    runs[none][index] = trial.run(*at_share(0));
    const RunTotals& all = runs[full][index] = trial.run(*at_share(1));
    runs[periodic][index] = trial.run(*periodic_policy(scenario, trial.faults.start()));
    const RunTotals& ours = runs[selector][index] = trial.run_selector(settings, trial.model);
    const auto per_start = [](const RunTotals& run) {
        return validation_hours(run) / static_cast<double>(run.node_starts);
    };
    runs[at_random][index] = trial.run(*at_share(per_start(ours) / per_start(all)));
    runs[ideal][index] = simulate(scenario, trial.queue, trial.faults, *at_share(0), true);
    runs[equal_risk][index] = trial.run_selector(settings, *make_risk_model(trial.equal_risk));
    for (std::size_t i = 0; i < scenario.selector.thresholds.size(); ++i) {
        PlanSettings varied = settings;
        varied.threshold = scenario.selector.thresholds[i];
        runs[policy_count + i][index] =
            varied.threshold == settings.threshold ? ours : trial.run_selector(varied, trial.model);
    }
}

PolicyOutcome outcome_of(const Scenario& scenario, const std::vector<Runs>& all, std::size_t policy) {
    const Runs& runs = all[policy];
    const auto mean = [&](const Figure& figure) { return estimate_mean(by_seed(runs, figure)); };
    const auto count = [&](std::size_t RunTotals::*counter) {
        return mean([&](const RunTotals& run) { return static_cast<double>(run.*counter); });
    };
    const double node_hours = in_hours(scenario.duration) * static_cast<double>(scenario.cluster.nodes);
    const auto gpus = static_cast<double>(scenario.cluster.gpus_per_node);
    const std::vector<double> gains = by_seed(runs, all[none], &RunTotals::goodput);
    const bool traded = policy >= policy_count;
    return {
        .policy = policy_names.at(traded ? selector : policy),
        .threshold = traded ? scenario.selector.thresholds[policy - policy_count]
                     : policy == selector || policy == equal_risk ? scenario.selector.settings.threshold
                                                                  : 0,
        .incidents = count(&RunTotals::incidents),
        .preempted = count(&RunTotals::preempted),
        .hours_between_incidents =
            reciprocal(estimate_ratio(by_seed(runs, incidents_in), by_seed(runs, job_hours))),
        .utilisation = mean([&](const RunTotals& run) { return useful_hours(run) / node_hours; }),
        .validation_hours = mean(validation_hours),
        .user_gpu_hours = mean([&](const RunTotals& run) { return useful_hours(run) * gpus; }),
        .goodput = mean(&RunTotals::goodput),
        .slowed = mean([](const RunTotals& run) { return run.share_of_busy(run.slowed); }),
        .slow_found = count(&RunTotals::slow_found),
        .false_alarms = count(&RunTotals::false_alarms),
        .gain = estimate_difference(gains),
        .gain_share = estimate_share(gains, by_seed(all[full], all[none], &RunTotals::goodput)),
        .time_share = estimate_ratio(by_seed(runs, validation_hours), by_seed(all[full], validation_hours)),
        .protection = estimate_share(by_seed(all[none], runs, incidents_in),
                                     by_seed(all[none], all[full], incidents_in))};
}

Advantage advantage_over(const std::vector<Runs>& all, Policy other) {
    const auto difference = [&](const Figure& figure) {
        return estimate_difference(by_seed(all[selector], all[other], figure));
    };
    return {policy_names.at(other), difference(&RunTotals::goodput), difference(incidents_in),
            difference(validation_hours)};
}

std::vector<HeadlineRatio> headlines(const std::vector<Runs>& all) {
    const auto against = [&](Policy other, const Figure& figure) {
        return estimate_ratio(by_seed(all[selector], figure), by_seed(all[other], figure));
    };
    const auto incident_rate = [](const RunTotals& run) { return incidents_in(run) / job_hours(run); };
    const Estimate spent = against(full, validation_hours);
    return {
        {"time between incidents, against no validation", reciprocal(against(none, incident_rate)), 22.61},
        {"user GPU hours, against no validation", against(none, useful_hours), 4.81},
        {"validation time saved, against the full set",
         {1 - spent.mean, 1 - spent.high, 1 - spent.low},
         0.9207,
         true}};
}

}  // namespace

PolicyComparison compare_policies(Scenario scenario, std::span<const TraceJob> jobs, const IncidentLog* log,
                                  const OnSeed& on_seed) {
    std::vector runs(policy_count + scenario.selector.thresholds.size(), Runs(scenario.seeds));
    const Trials trials(std::move(scenario), jobs, log, on_seed);
    trials.for_each([&](const Trial& trial, std::size_t index) { run_seed(trial, index, runs); });
    const TunedBaseline size = tune_baseline(trials, BaselineKind::size, runs[selector]);
    const TunedBaseline age = tune_baseline(trials, BaselineKind::age, runs[selector]);
    runs[by_size] = size.runs;
    runs[by_age] = age.runs;

    PolicyComparison result{trials.setting()};
    for (std::size_t policy = 0; policy < runs.size(); ++policy)
        (policy < policy_count ? result.policies : result.trade_off)
            .push_back(outcome_of(trials.scenario(), runs, policy));
    result.policies[by_size].rule = size.rule;
    result.policies[by_age].rule = age.rule;
    for (const Policy other : {none, full, periodic, at_random, by_size, by_age, equal_risk})
        result.advantages.push_back(advantage_over(runs, other));
    result.ratios = headlines(runs);
    if (trials.replayed())
        result.replay =
            replay_nights(trials.scenario(), *trials.replayed(), *make_risk_model(trials.first_fit()));
    return result;
}

}  // namespace fleetvet::selector
