#include "selector/simulation/validation_policy.hpp"

#include <algorithm>

#include "core/base/random.hpp"
#include "selector/plan/job_plan.hpp"
#include "selector/plan/night_plan.hpp"
#include "selector/simulation/fault_source.hpp"

namespace fleetvet::selector {
namespace {

std::vector<std::string> names_in(const Scenario& scenario) {
    std::vector<std::string> names;
    for (const BenchmarkPrior& benchmark : scenario.validation.benchmarks) names.push_back(benchmark.name);
    return names;
}

class RandomPolicy : public ValidationPolicy {
public:
    RandomPolicy(BenchmarkSet all, double share, std::uint64_t seed)
        : all_(all), share_(share), random_(seed) {}

    std::vector<BenchmarkSet> choose(const Start& start) override {
        while (drawn_.size() <= start.attempt) drawn_.push_back(random_.uniform() < share_);
        std::vector<BenchmarkSet> sets(start.nodes.size(), drawn_[start.attempt] ? all_ : 0);
        return sets;
    }

private:
    BenchmarkSet all_;
    double share_;
    Random random_;
    std::vector<bool> drawn_;
};

class PeriodicPolicy : public ValidationPolicy {
public:
    PeriodicPolicy(const Scenario& scenario, Time start)
        : all_(scenario_coverage(scenario).all()), period_(scenario.period) {
        for (std::size_t node = 0; node < scenario.cluster.nodes; ++node)
            last_.push_back(last_turn(node, scenario.cluster.nodes, start, period_));
    }

    std::vector<BenchmarkSet> choose(const Start& start) override {
        std::vector<BenchmarkSet> sets;
        for (const std::size_t node : start.nodes)
            sets.push_back(start.now - last_[node] >= period_ ? all_ : 0);
        return sets;
    }

    void validated(std::size_t node, Time time, BenchmarkSet, BenchmarkSet) override { last_[node] = time; }

private:
    BenchmarkSet all_;
    Duration period_;
    std::vector<Time> last_;
};

CoveragePrior selectors_prior(const Scenario& scenario) {
    CoveragePrior prior{.benchmarks = scenario.validation.benchmarks,
                        .weight = scenario.selector.prior_weight};
    if (scenario.selector.knows_coverage) return prior;
    double total = 0;
    for (const BenchmarkPrior& benchmark : prior.benchmarks) total += benchmark.finds;
    for (BenchmarkPrior& benchmark : prior.benchmarks)
        benchmark.finds = total / static_cast<double>(prior.benchmarks.size());
    return prior;
}

class SelectorPolicy : public ValidationPolicy {
public:
    SelectorPolicy(const Scenario& scenario, const PlanSettings& settings, const RiskModel& model,
                   std::vector<NodeFeatures> pasts, Time start)
        : settings_(settings),
          checks_on_return_(scenario.selector.checks_on_return),
          names_(names_in(scenario)),
          prior_(selectors_prior(scenario)),
          model_(model),
          pasts_(std::move(pasts)),
          chooser_(learn(start)),
          learned_(start) {
        for (const std::string& name : names_) yields_.push_back({name});
        for (std::size_t node = 0; node < pasts_.size(); ++node) {
            nodes_.push_back({.last_run = std::vector(
                                  names_.size(), last_turn(node, pasts_.size(), start, settings_.max_age))});
        }
    }

    std::vector<BenchmarkSet> choose(const Start& start) override {
        const std::vector<NodeState> nodes = survey(start.nodes, start.now, start.duration);
        std::vector<BenchmarkSet> sets;
        for (const Visit& visit :
             choose_for_job(chooser_, nodes, start.duration, settings_, start.now).visits)
            sets.push_back(visit.set);
        return sets;
    }

    std::vector<BenchmarkSet> choose_night(Time now) override {
        if (!settings_.budget) return {};
        std::vector<std::size_t> serving;
        for (std::size_t node = 0; node < pasts_.size(); ++node) {
            if (!pasts_[node].down) serving.push_back(node);
        }
        const std::vector<NodeState> nodes = survey(serving, now, std::chrono::days{1});
        const std::vector<Visit> visits =
            choose_for_night(chooser_.coverage(), nodes, settings_, now, nights_++);
        std::vector<BenchmarkSet> sets(pasts_.size());
        for (std::size_t i = 0; i < serving.size(); ++i) sets[serving[i]] = visits[i].set;
        return sets;
    }

    BenchmarkSet choose_on_return(std::size_t node, Time now) override {
        return checks_on_return_ ? choose({now, {&node, 1}, std::chrono::seconds{1}, 0})[0] : 0;
    }

    void validated(std::size_t node, Time time, BenchmarkSet ran, BenchmarkSet found_by) override {
        for (std::size_t i = 0; i < names_.size(); ++i) {
            if (!has_benchmark(ran, i)) continue;
            nodes_[node].last_run[i] = time;
            ++yields_[i].runs;
            yields_[i].time += prior_.benchmarks[i].duration;
        }
        const Coverage& coverage = chooser_.coverage();
        if (found_by == 0) return;
        defects_.push_back({"", time, coverage.names_of(found_by), coverage.names_of(ran)});
        pasts_[node].fail(time);
    }

    void taken_out(std::size_t node, Time time) override {
        if (pasts_[node].down) return;  // for what validation found
        if (std::ranges::max(nodes_[node].last_run) >= time - settings_.lead) misses_.push_back(time);
        pasts_[node].fail(time);
    }

    void put_back(std::size_t node, Time time) override { pasts_[node].repair(time); }

private:
    [[nodiscard]] Chooser learn(Time now) const {
        Coverage coverage = learn_coverage(names_, prior_, defects_, yields_);
        coverage.findable = learn_findable(settings_, prior_, defects_, misses_, now);
        return Chooser(std::move(coverage));
    }

    /// What `plan` would read from the store.
    std::vector<NodeState> survey(std::span<const std::size_t> which, Time now, Duration horizon) {
        if (now - learned_ >= std::chrono::days{1}) {
            chooser_ = learn(now);
            learned_ = now;
        }
        std::vector<NodeState> nodes;
        nodes.reserve(which.size());
        for (const std::size_t node : which) {
            NodeState& state = nodes.emplace_back(nodes_[node]);
            state.probability = model_.probability(pasts_[node], now, horizon);
            require_after_incident(state, pasts_[node], chooser_.coverage().all());
        }
        return nodes;
    }

    PlanSettings settings_;
    bool checks_on_return_;
    std::vector<std::string> names_;
    CoveragePrior prior_;
    const RiskModel& model_;
    std::vector<NodeFeatures> pasts_;
    std::vector<NodeState> nodes_;
    std::vector<FoundDefect> defects_;
    std::vector<BenchmarkYield> yields_;
    std::vector<Time> misses_;
    Chooser chooser_;
    Time learned_;
    std::uint64_t nights_ = 0;
};

}  // namespace

Coverage scenario_coverage(const Scenario& scenario) {
    return learn_coverage(names_in(scenario), {.benchmarks = scenario.validation.benchmarks}, {}, {});
}

std::unique_ptr<ValidationPolicy> random_policy(const Scenario& scenario, double share, std::uint64_t seed) {
    return std::make_unique<RandomPolicy>(scenario_coverage(scenario).all(), share, seed);
}

std::unique_ptr<ValidationPolicy> periodic_policy(const Scenario& scenario, Time start) {
    return std::make_unique<PeriodicPolicy>(scenario, start);
}

std::unique_ptr<ValidationPolicy> selector_policy(const Scenario& scenario, const PlanSettings& settings,
                                                  const RiskModel& model, std::vector<NodeFeatures> pasts,
                                                  Time start) {
    return std::make_unique<SelectorPolicy>(scenario, settings, model, std::move(pasts), start);
}

}  // namespace fleetvet::selector
