#include "selector/plan/night_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/base/random.hpp"
#include "selector/risk/node_features.hpp"

namespace fleetvet::selector {
namespace {

constexpr std::chrono::days between_nights{1};

/// Some more benchmarks on one node.
struct Step {
    std::size_t node = 0;
    BenchmarkSet set = 0;
    double defects = 0;
    Duration cost{};

    [[nodiscard]] double rate() const { return defects / static_cast<double>(cost.count()); }
};

class NightPlanner {
public:
    NightPlanner(const Coverage& coverage, std::span<const NodeState> nodes, const PlanSettings& settings,
                 Time now)
        : coverage_(coverage),
          nodes_(nodes),
          settings_(settings),
          now_(now),
          budget_(settings.budget.value_or(Duration::max())),
          visits_(nodes.size()) {}

    const std::vector<Visit>& choose(std::uint64_t seed) {
        for (std::size_t n = 0; n < nodes_.size(); ++n) {
            const Visit required = required_visit(nodes_[n], now_ + between_nights - settings_.max_age);
            take(n, required.set, required.why);
        }
        required_ = spent_;
        if (settings_.budget) {
            draw_at_random(seed);
            rotate();
        }
        spend_on_risk();
        return visits_;
    }

    NightPlan plan(std::uint64_t seed) {
        NightPlan plan{describe_visits(coverage_, nodes_, choose(seed), settings_, now_), settings_.budget};
        for (std::size_t n = 0; n < nodes_.size(); ++n) {
            for (const Step& step : steps(n, 0, visits_[n].set)) plan.expected_defects += step.defects;
            for (const Step& step : steps(n, 0, coverage_.all())) plan.findable_defects += step.defects;
        }
        const Duration upkeep =
            plan.full_cost / std::max<std::int64_t>(settings_.max_age / between_nights, 1);
        if (required_ > budget_) {
            plan.warnings.push_back(
                fmt::format("what is due takes {} of node time, and runs although the budget is {}",
                            format_duration(required_), format_duration(budget_)));
        }
        if (upkeep > budget_) {
            plan.warnings.push_back(
                fmt::format("keeping every result under {} old takes {} a night, so nights will pass the "
                            "budget; raise it "
                            "or plan.max_age",
                            format_duration(settings_.max_age), format_duration(upkeep)));
        }
        return plan;
    }

private:
    [[nodiscard]] Duration added_cost(std::size_t n, BenchmarkSet set) const {
        return visit_cost(coverage_, nodes_[n], visits_[n].set | set, settings_) -
               visit_cost(coverage_, nodes_[n], visits_[n].set, settings_);
    }

    [[nodiscard]] bool fits(std::size_t n, BenchmarkSet set) const {
        return spent_ + added_cost(n, set) <= budget_;
    }

    void take(std::size_t n, BenchmarkSet set, Why why) {
        spent_ += added_cost(n, set);
        visits_[n].add(set, why);
    }

    void draw_at_random(std::uint64_t seed) {
        Random random(seed);
        std::vector<std::size_t> order(nodes_.size());
        std::iota(order.begin(), order.end(), 0);
        random.shuffle(order);
        double left = settings_.random_share * in_days(budget_);
        for (const std::size_t n : order) {
            // The last is taken by chance, so that a share too small for one node is still spent in time.
            const double cost = in_days(added_cost(n, coverage_.all()));
            if (left <= random.uniform() * cost || !fits(n, coverage_.all())) return;
            take(n, coverage_.all(), Why::random);
            left -= cost;
        }
    }

    /// A fleet that was measured in one night would otherwise fall due in one night.
    void rotate() {
        struct Result {
            Time time;
            std::size_t node;
            std::size_t benchmark;
            auto operator<=>(const Result&) const = default;
        };
        std::vector<Result> results;
        for (std::size_t n = 0; n < nodes_.size(); ++n) {
            for (std::size_t i = 0; i < coverage_.benchmarks.size(); ++i) {
                // Those of one night stay together, so that a node is taken once for them.
                const Time time = now_ - (now_ - nodes_[n].last_run[i]) / between_nights * between_nights;
                if (!has_benchmark(visits_[n].set, i)) results.push_back({time, n, i});
            }
        }
        std::ranges::sort(results);
        Duration waiting{};
        Duration pace{};
        for (std::size_t i = 0; i < results.size(); ++i) {
            const Result& result = results[i];
            waiting += coverage_.cost(only_benchmark(result.benchmark) & ~nodes_[result.node].unsupported);
            if (i == 0 || results[i - 1].node != result.node) waiting += settings_.overhead;
            const auto nights = (result.time + settings_.max_age - now_) / between_nights;
            pace = std::max(pace, waiting / std::max<std::int64_t>(nights, 1));
        }
        // A small fleet needs less than a node a night, and waits until it needs half of one.
        if (results.empty() || 2 * pace < added_cost(results[0].node, coverage_.all())) return;
        const Duration before = spent_;
        for (std::size_t i = 0; i < results.size(); ++i) {
            const Result& result = results[i];
            const bool next_node = i == 0 || results[i - 1].node != result.node;
            if ((next_node && spent_ - before >= pace) ||
                !fits(result.node, only_benchmark(result.benchmark)))
                return;
            take(result.node, only_benchmark(result.benchmark), Why::rotation);
        }
    }

    /// The benchmarks of `open` on top of `done`, by falling worth. Defects come at the node's rate of
    /// incidents, and pile up from a benchmark's last run until they turn into incidents.
    [[nodiscard]] std::vector<Step> steps(std::size_t n, BenchmarkSet done, BenchmarkSet open) const {
        const NodeState& node = nodes_[n];
        const double per_day = hazard_of(node.probability);
        std::vector<double> defects;
        defects.reserve(node.last_run.size());
        for (const Time last : node.last_run)
            defects.push_back(per_day * in_days(std::clamp(now_ - last, Duration{}, settings_.lead)));
        std::vector<Step> steps;
        for (const auto& [i, gain] :
             by_gain_for_time(coverage_, done & ~node.unsupported, open & ~node.unsupported, defects))
            steps.push_back({n, only_benchmark(i), gain, coverage_.benchmarks[i].duration});
        return steps;
    }

    void spend_on_risk() {
        std::vector<Step> all;
        for (std::size_t n = 0; n < nodes_.size() && spent_ < budget_; ++n) {
            const std::size_t first = all.size();
            for (Step step : steps(n, visits_[n].set, coverage_.all())) {
                if (all.size() == first && visits_[n].set == 0) step.cost += settings_.overhead;
                // A step that pays better than the one before it can be had only together with that one.
                for (; all.size() > first && step.rate() > all.back().rate(); all.pop_back()) {
                    const Step& before = all.back();
                    step = {n, step.set | before.set, step.defects + before.defects, step.cost + before.cost};
                }
                all.push_back(step);
            }
        }
        std::ranges::stable_sort(all, std::greater{}, &Step::rate);
        for (const Step& step : all) {
            if (fits(step.node, step.set)) take(step.node, step.set, Why::risk);
        }
    }

    const Coverage& coverage_;
    std::span<const NodeState> nodes_;
    const PlanSettings& settings_;
    Time now_;
    Duration budget_;
    Duration spent_{};
    Duration required_{};
    std::vector<Visit> visits_;
};

}  // namespace

std::vector<Visit> choose_for_night(const Coverage& coverage, std::span<const NodeState> nodes,
                                    const PlanSettings& settings, Time now, std::uint64_t seed) {
    return NightPlanner(coverage, nodes, settings, now).choose(seed);
}

NightPlan plan_night(const Coverage& coverage, std::span<const NodeState> nodes, const PlanSettings& settings,
                     Time now, std::uint64_t seed) {
    return NightPlanner(coverage, nodes, settings, now).plan(seed);
}

}  // namespace fleetvet::selector
