#include "selector/plan/timed_plan.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace fleetvet::selector {
namespace {

/// Benchmarks in the order in which they were chosen, and what they achieve.
class Sequence {
public:
    Sequence(const Coverage& coverage, const std::map<BenchmarkSet, double>& hazards) : coverage_(&coverage) {
        for (const auto& [unsupported, hazard] : hazards)
            groups_.push_back({unsupported, hazard, Uncovered(coverage)});
    }

    void add(std::size_t benchmark) {
        removed += gain(benchmark);
        for (Group& group : groups_) {
            if (!has_benchmark(group.unsupported, benchmark)) group.unfound.add(benchmark);
        }
        estimated += cost(benchmark);
        if (coverage_->benchmarks[benchmark].timed) certain += cost(benchmark);
        set |= only_benchmark(benchmark);
        order.push_back(benchmark);
    }

    /// Adds the best for its time of those that `fits`, until there is none.
    void fill(const auto& fits) {
        while (true) {
            std::optional<std::size_t> next;
            double best_rate = -1;
            for (std::size_t i = 0; i < coverage_->benchmarks.size(); ++i) {
                if (has_benchmark(set, i) || !fits(i)) continue;
                const double rate = gain(i) / static_cast<double>(coverage_->benchmarks[i].duration.count());
                if (rate <= best_rate) continue;
                best_rate = rate;
                next = i;
            }
            if (!next) return;
            add(*next);
        }
    }

    /// One that no node supports ends at once.
    [[nodiscard]] Duration cost(std::size_t benchmark) const {
        const auto runs_it = [&](const Group& group) { return !has_benchmark(group.unsupported, benchmark); };
        return std::ranges::any_of(groups_, runs_it) ? coverage_->benchmarks[benchmark].duration : Duration{};
    }

    std::vector<std::size_t> order;
    BenchmarkSet set = 0;
    double removed = 0;    ///< Of the hazard.
    Duration estimated{};  ///< Of all of them.
    Duration certain{};    ///< Of those that are timed.

private:
    /// The nodes that support the same benchmarks.
    struct Group {
        BenchmarkSet unsupported = 0;
        double hazard = 0;
        Uncovered unfound;
    };

    [[nodiscard]] double gain(std::size_t benchmark) const {
        double sum = 0;
        for (const Group& group : groups_) {
            if (!has_benchmark(group.unsupported, benchmark))
                sum += group.hazard * group.unfound.gain(benchmark);
        }
        return sum;
    }

    const Coverage* coverage_;
    std::vector<Group> groups_;
};

}  // namespace

std::vector<std::size_t> order_within(const Coverage& coverage, std::span<const NodeState> nodes,
                                      Duration time) {
    constexpr double least_hazard = 1e-9;  // so that coverage still decides where no node has a risk
    std::map<BenchmarkSet, double> hazards;
    for (const NodeState& node : nodes)
        hazards[node.unsupported] += std::max(hazard_of(node.probability), least_hazard);
    const Sequence none(coverage, hazards);

    // Greed alone may take a cheap benchmark that leaves no room for a far better one, so each is tried
    // first.
    Sequence best = none;
    for (std::size_t first = 0; first < coverage.benchmarks.size(); ++first) {
        if (none.cost(first) > time) continue;
        Sequence tried = none;
        tried.add(first);
        tried.fill([&](std::size_t i) { return tried.estimated + tried.cost(i) <= time; });
        if (tried.removed > best.removed) best = std::move(tried);
    }

    Sequence plan = none;
    plan.fill([&](std::size_t i) { return has_benchmark(best.set, i); });
    plan.fill(
        [&](std::size_t i) { return !coverage.benchmarks[i].timed || plan.certain + plan.cost(i) <= time; });
    if (plan.removed > 0 || plan.set == coverage.all()) return plan.order;

    std::optional<std::size_t> shortest;
    for (std::size_t i = 0; i < coverage.benchmarks.size(); ++i) {
        if (!has_benchmark(plan.set, i) && (!shortest || plan.cost(i) < plan.cost(*shortest))) shortest = i;
    }
    if (shortest) plan.add(*shortest);
    return plan.order;
}

}  // namespace fleetvet::selector
