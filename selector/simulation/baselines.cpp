#include "selector/simulation/baselines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "selector/plan/node_state.hpp"
#include "selector/simulation/estimate.hpp"

namespace fleetvet::selector {
namespace {

/// What must reach a rule's cutoff.
enum class Measure { job_nodes, job_node_days, node_age, mean_age };

struct BaselineRule {
    Measure measure = Measure::job_nodes;
    BenchmarkSet set = 0;
    double cutoff = 0;  ///< In nodes, node-days or days.
};

class BaselinePolicy : public ValidationPolicy {
public:
    BaselinePolicy(const BaselineRule& rule, const Trial& trial) : rule_(rule) {
        const std::size_t nodes = trial.faults.nodes();
        for (std::size_t node = 0; node < nodes; ++node)
            last_.push_back(
                last_turn(node, nodes, trial.faults.start(), trial.scenario.selector.settings.max_age));
    }

    std::vector<BenchmarkSet> choose(const Start& start) override {
        const double of_job = measure_of(start);
        std::vector<BenchmarkSet> sets;
        sets.reserve(start.nodes.size());
        for (const std::size_t node : start.nodes) {
            const double measure =
                rule_.measure == Measure::node_age ? in_days(start.now - last_[node]) : of_job;
            sets.push_back(measure >= rule_.cutoff ? rule_.set : 0);
        }
        return sets;
    }

    void validated(std::size_t node, Time time, BenchmarkSet, BenchmarkSet) override { last_[node] = time; }

private:
    [[nodiscard]] double measure_of(const Start& start) const {
        const auto nodes = static_cast<double>(start.nodes.size());
        if (rule_.measure == Measure::mean_age) {
            double days = 0;
            for (const std::size_t node : start.nodes) days += in_days(start.now - last_[node]);
            return days / nodes;
        }
        // Many jobs are alike. This spreads them evenly over a factor of two, so that a cutoff can take any
        // share of them.
        const double spread = 1 + std::fmod(static_cast<double>(start.attempt) * std::numbers::phi, 1);
        return nodes * (rule_.measure == Measure::job_nodes
                            ? spread
                            : in_days(start.duration) * std::pow(spread, 0.1));
    }

    BaselineRule rule_;
    std::vector<Time> last_;
};

/// Sets the rule's cutoff by bisection, and returns the run that came closest to `target`.
RunTotals spend_about(Duration target, BaselineRule& rule, const Trial& trial) {
    constexpr int max_runs = 14;
    constexpr double close_enough = 0.02;  // two runs of nearly the same cutoff differ by about as much
    double low = 1e-3;
    double high = 1e6;
    const auto run_at = [&](double cutoff) {
        BaselinePolicy policy({rule.measure, rule.set, cutoff}, trial);
        return trial.run(policy);
    };
    const auto miss = [&](const RunTotals& run) { return std::abs(in_days(run.validating - target)); };
    RunTotals best = run_at(rule.cutoff = 0);
    if (best.validating <= target) return best;
    for (int i = 0; i < max_runs && miss(best) > close_enough * in_days(target); ++i) {
        const double cutoff = std::sqrt(low * high);
        const RunTotals run = run_at(cutoff);
        (run.validating > target ? low : high) = cutoff;
        if (miss(run) >= miss(best)) continue;
        best = run;
        rule.cutoff = cutoff;
    }
    return best;
}

std::vector<BaselineRule> rules_of(BaselineKind kind, const Coverage& coverage) {
    const std::array measures = kind == BaselineKind::size
                                    ? std::array{Measure::job_nodes, Measure::job_node_days}
                                    : std::array{Measure::node_age, Measure::mean_age};
    std::vector<BaselineRule> rules;
    BenchmarkSet set = 0;
    for (const Purchase& next :
         by_gain_for_time(coverage, 0, coverage.all(), std::vector(coverage.benchmarks.size(), 1.0))) {
        set |= only_benchmark(next.benchmark);
        if (set != coverage.all() && !std::has_single_bit(static_cast<unsigned>(std::popcount(set))))
            continue;
        for (const Measure measure : measures) rules.push_back({measure, set});
    }
    return rules;
}

std::string in_words(const BaselineRule& rule, const Coverage& coverage) {
    constexpr std::array where{"before the jobs with the most nodes",
                               "before the jobs with the most node-hours",
                               "on each node whose last validation is old",
                               "before each job whose nodes' last validations are old on average"};
    return fmt::format(
        "{} {}",
        rule.set == coverage.all()      ? "the full set"
        : std::has_single_bit(rule.set) ? "the best benchmark"
                                        : fmt::format("the best {} benchmarks", std::popcount(rule.set)),
        rule.cutoff == 0 ? "before every job" : where.at(static_cast<std::size_t>(rule.measure)));
}

}  // namespace

TunedBaseline tune_baseline(const Trials& trials, BaselineKind kind, const Runs& selector) {
    constexpr std::size_t max_tuning_seeds = 10;  // more would only take longer
    const Coverage coverage = scenario_coverage(trials.scenario());
    std::vector<BaselineRule> rules = rules_of(kind, coverage);
    trials.for_each(
        [&](const Trial& trial, std::size_t seed) {
            for (BaselineRule& rule : rules) spend_about(selector[seed].validating, rule, trial);
        },
        1);

    std::vector tried(rules.size(), Runs(std::min(selector.size(), max_tuning_seeds)));
    trials.for_each(
        [&](const Trial& trial, std::size_t seed) {
            for (std::size_t i = 0; i < rules.size(); ++i) {
                BaselinePolicy policy(rules[i], trial);
                tried[i][seed] = trial.run(policy);
            }
        },
        max_tuning_seeds);
    const auto most = std::ranges::max_element(
        tried, {}, [](const Runs& runs) { return estimate_mean(by_seed(runs, &RunTotals::goodput)).mean; });
    const BaselineRule& best = rules[static_cast<std::size_t>(most - tried.begin())];

    TunedBaseline tuned{Runs(selector.size()), in_words(best, coverage)};
    trials.for_each([&](const Trial& trial, std::size_t seed) {
        BaselineRule rule = best;
        tuned.runs[seed] = spend_about(selector[seed].validating, rule, trial);
    });
    return tuned;
}

}  // namespace fleetvet::selector
