#include "selector/simulation/recommend.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "selector/simulation/estimate.hpp"

namespace fleetvet::selector {
namespace {

/// From nearly every job to nearly none.
constexpr std::array searched_thresholds{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.9};

/// As shares of the full set on every node. With 0, a night still runs what is due.
constexpr std::array searched_budgets{0.0, 0.03, 0.1, 0.3, 1.0};

PlanSettings settings_of(const Scenario& scenario, const Candidate& candidate) {
    PlanSettings settings = scenario.selector.settings;
    settings.threshold = candidate.threshold;
    settings.budget = std::chrono::round<Duration>(std::chrono::hours{1} * candidate.budget_node_hours);
    return settings;
}

/// Holds settings against no validation, on one set of seeds.
class Contest {
public:
    explicit Contest(Trials trials) : trials_(std::move(trials)), without_(trials_.scenario().seeds) {
        trials_.for_each([&](const Trial& trial, std::size_t i) {
            without_[i] = trial.run(*random_policy(trial.scenario, 0, trial.faults.seed()));
        });
    }

    [[nodiscard]] const Trials& trials() const { return trials_; }
    [[nodiscard]] Estimate goodput_without() const {
        return estimate_mean(by_seed(without_, &RunTotals::goodput));
    }

    [[nodiscard]] Candidate measure(double threshold, double budget_node_hours) const {
        Candidate candidate{threshold, budget_node_hours};
        const PlanSettings settings = settings_of(trials_.scenario(), candidate);
        Runs runs(without_.size());
        trials_.for_each(
            [&](const Trial& trial, std::size_t i) { runs[i] = trial.run_selector(settings, trial.model); });
        candidate.gain = estimate_difference(by_seed(runs, without_, &RunTotals::goodput));
        candidate.validation_hours = estimate_mean(by_seed(runs, validation_hours));
        return candidate;
    }

private:
    Trials trials_;
    Runs without_;
};

Candidate best_of(const std::vector<Candidate>& candidates) {
    return std::ranges::max(candidates, {}, [](const Candidate& one) { return one.gain.mean; });
}

/// Varies the threshold and the budget in turn, until neither improves on the best.
std::vector<Candidate> search_settings(const Contest& contest) {
    const Scenario& scenario = contest.trials().scenario();
    const Coverage coverage = scenario_coverage(scenario);
    const double full_hours = 24 *
                              in_days(coverage.cost(coverage.all()) + scenario.selector.settings.overhead) *
                              static_cast<double>(scenario.cluster.nodes);
    std::vector<Candidate> tried;
    const auto try_once = [&](double threshold, double budget) {
        const auto is_it = [&](const Candidate& one) {
            return one.threshold == threshold && one.budget_node_hours == budget;
        };
        if (std::ranges::none_of(tried, is_it)) tried.push_back(contest.measure(threshold, budget));
    };
    try_once(searched_thresholds[0], 0);
    for (std::size_t before = 0; tried.size() > before;) {
        before = tried.size();
        const double budget = best_of(tried).budget_node_hours;
        for (const double threshold : searched_thresholds) try_once(threshold, budget);
        const double threshold = best_of(tried).threshold;
        // Two digits are all that the search can tell, and are pasted without loss.
        for (const double share : searched_budgets)
            try_once(threshold, parse_number(fmt::format("{:.2g}", share * full_hours)).value());
    }
    std::ranges::sort(tried, {},
                      [](const Candidate& one) { return std::pair(one.budget_node_hours, one.threshold); });
    return tried;
}

/// With whatever else the scenario's selector has that is not the product's default.
std::string config_of(const Scenario& scenario, const Candidate& best) {
    const PlanSettings& ours = scenario.selector.settings;
    const PlanSettings usual;
    std::string text =
        fmt::format("plan: {{threshold: {}, budget: {}", best.threshold, best.budget_node_hours);
    for (const auto& [key, span] : {std::pair("max_age", &PlanSettings::max_age),
                                    {"lead", &PlanSettings::lead},
                                    {"overhead", &PlanSettings::overhead},
                                    {"incident_loss", &PlanSettings::incident_loss},
                                    {"slow_every", &PlanSettings::slow_every}}) {
        if (ours.*span != usual.*span)
            text += fmt::format(", {}: {}s", key, std::chrono::duration<double>(ours.*span).count());
    }
    for (const auto& [key, share] :
         {std::pair("random_share", &PlanSettings::random_share), {"slowdown", &PlanSettings::slowdown}}) {
        if (ours.*share != usual.*share) text += fmt::format(", {}: {}", key, ours.*share);
    }
    if (ours.findable) text += fmt::format(", findable: {}", *ours.findable);
    return text + '}';
}

}  // namespace

Recommendation recommend(Scenario scenario, std::span<const TraceJob> jobs, const IncidentLog* log,
                         const OnSeed& on_seed) {
    if (scenario.seeds < 2)
        throw Error("a gain can be told from chance only with 2 seeds or more; raise --seeds");
    const Contest searching({scenario, jobs, log, on_seed});
    Recommendation result{searching.trials().setting(), search_settings(searching)};
    const Candidate best = best_of(result.searched);

    scenario.first_seed += scenario.seeds;
    const Contest fresh({scenario, jobs, log, on_seed});
    result.confirmed = fresh.measure(best.threshold, best.budget_node_hours);
    result.goodput_without = fresh.goodput_without();
    if (result.confirmed.gain.low > 0) result.config = config_of(scenario, best);

    result.gain_if_none_slow = result.confirmed.gain;
    if (!scenario.slow.sizes.empty()) {
        scenario.slow = {};
        result.gain_if_none_slow =
            Contest({scenario, jobs, log, on_seed}).measure(best.threshold, best.budget_node_hours).gain;
    }
    return result;
}

}  // namespace fleetvet::selector
