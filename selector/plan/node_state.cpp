#include "selector/plan/node_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fleetvet::selector {
namespace {

std::string reason_for(const Coverage& coverage, const NodeState& node, Why why, const PlanSettings& settings,
                       Time now) {
    if (why == Why::random) return "drawn at random, to learn what the rest of the plan misses";
    if (why == Why::risk) return fmt::format("its risk is {}", format_chance(node.probability));
    if (why == Why::skipped)
        return fmt::format("its risk is {}, and nothing is due", format_chance(node.probability));
    if (why < Why::overdue) return node.reason;
    const auto oldest = std::ranges::min_element(node.last_run);
    const std::string& name =
        coverage.benchmarks[static_cast<std::size_t>(oldest - node.last_run.begin())].name;
    if (*oldest == unknown_time) return name + " has never run here";
    return fmt::format("{} last ran {} ago, {} {}", name, format_duration(now - *oldest),
                       why == Why::overdue ? "and the limit is" : "and takes its turn ahead of the limit of",
                       format_duration(settings.max_age));
}

}  // namespace

void NodeState::make_due(BenchmarkSet set, Why cause, std::string text, Time since) {
    if (set == 0) return;
    due |= set;
    due_since = std::max(due_since, since);
    if (cause >= why) return;
    why = cause;
    reason = std::move(text);
}

BenchmarkSet NodeState::not_run_since(Time time) const {
    BenchmarkSet set = 0;
    for (std::size_t i = 0; i < last_run.size(); ++i) {
        if (last_run[i] < time || last_run[i] == unknown_time) set |= only_benchmark(i);
    }
    return set;
}

void require_after_incident(NodeState& node, const NodeFeatures& past, BenchmarkSet all) {
    if (past.incidents == 0 || (!past.down && node.not_run_since(past.changed) == 0)) return;
    node.make_due(
        all, Why::incident,
        fmt::format("{} {}",
                    past.down ? "it has had an open incident since" : "it came back from an incident at",
                    format_time(std::chrono::floor<std::chrono::seconds>(past.changed))),
        past.changed);
}

double hazard_of(double probability) {
    constexpr double short_of_certain = 1 - 1e-12;
    return -std::log1p(-std::clamp(probability, 0.0, short_of_certain));
}

double probability_of(double hazard) {
    return -std::expm1(-hazard);
}

std::string format_chance(double probability) {
    if (probability >= 0.0995) return fmt::format("{:.0f}%", 100 * probability);
    return probability < 1e-6 && probability > 0 ? "under 0.0001%"
                                                 : fmt::format("{:.2g}%", 100 * probability);
}

Duration visit_cost(const Coverage& coverage, const NodeState& node, BenchmarkSet set,
                    const PlanSettings& settings) {
    return set == 0 ? Duration{} : settings.overhead + coverage.cost(set & ~node.unsupported);
}

std::vector<Purchase> by_gain_for_time(const Coverage& coverage, BenchmarkSet done, BenchmarkSet open,
                                       std::span<const double> stakes, double min_gain_per_day) {
    std::vector<Purchase> purchases;
    open &= ~done;
    if (open == 0) return purchases;
    Uncovered unfound(coverage, done);
    for (;;) {
        std::optional<Purchase> best;
        double best_rate = 0;
        for (std::size_t i = 0; i < coverage.benchmarks.size(); ++i) {
            if (!has_benchmark(open, i)) continue;
            const double gain = stakes[i] * unfound.gain(i);
            const double rate = gain / in_days(coverage.benchmarks[i].duration);
            if (rate < min_gain_per_day) {
                open &= ~only_benchmark(i);  // its gain can only fall
            } else if (!best || rate > best_rate) {
                best = {i, gain};
                best_rate = rate;
            }
        }
        if (!best) return purchases;
        purchases.push_back(*best);
        unfound.add(best->benchmark);
        open &= ~only_benchmark(best->benchmark);
    }
}

void Visit::add(BenchmarkSet more, Why cause) {
    if ((more & ~set) != 0) why = std::min(why, cause);
    set |= more;
}

Visit required_visit(const NodeState& node, Time oldest) {
    Visit visit;
    visit.add(node.due, node.why);
    visit.add(node.not_run_since(oldest), Why::overdue);
    return visit;
}

Plan describe_visits(const Coverage& coverage, std::span<const NodeState> nodes,
                     std::span<const Visit> visits, const PlanSettings& settings, Time now) {
    Plan plan{.time = now, .known_defects = coverage.defects};
    for (std::size_t i = 0; i < coverage.benchmarks.size(); ++i) {
        const Coverage::Benchmark& benchmark = coverage.benchmarks[i];
        plan.benchmarks.push_back(
            {benchmark.name, coverage.of(only_benchmark(i)), benchmark.duration, benchmark.timed});
    }
    plan.nodes.reserve(nodes.size());
    for (std::size_t n = 0; n < nodes.size(); ++n) {
        const NodeState& node = nodes[n];
        // What takes no time comes along with the rest, so that the node has passed a whole suite.
        const bool whole = visits[n].set != 0 && (visits[n].set | node.unsupported) == coverage.all();
        const BenchmarkSet set = whole ? coverage.all() : visits[n].set;
        Time oldest_after = now;
        for (std::size_t i = 0; i < node.last_run.size(); ++i) {
            if (has_benchmark(set, i)) {
                ++plan.benchmarks[i].nodes;
            } else {
                oldest_after = std::min(oldest_after, node.last_run[i]);
            }
        }
        plan.nodes.push_back({node.name, node.probability, coverage.names_of(set), whole,
                              visit_cost(coverage, node, set, settings), visits[n].why,
                              reason_for(coverage, node, visits[n].why, settings, now),
                              node.last_run.empty() ? unknown_time : std::ranges::min(node.last_run),
                              oldest_after + settings.max_age});
        plan.cost += plan.nodes.back().cost;
        plan.full_cost += visit_cost(coverage, node, coverage.all(), settings);
    }
    return plan;
}

}  // namespace fleetvet::selector
