#include "selector/plan/job_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace fleetvet::selector {

namespace {

/// A node stops at this share of what it could save. The rest is in benchmarks that seldom find anything,
/// whose coverage is the least certain, and which raise false alarms like any other. They get their turn as
/// their results age.
constexpr double enough_of_savings = 0.9;

/// The share of `max_age` from which a result may be renewed early. A younger one would soon be renewed
/// again, for little gain.
constexpr double renewable_age = 0.25;

/// The job's node-days that each benchmark would save on this node, if it found every defect that has arisen
/// since it last ran there. A synchronous job loses all its nodes' time to one of them.
std::vector<double> savings_at_stake(const NodeState& node, double findable, double job_nodes,
                                     Duration duration, const PlanSettings& settings, Time now) {
    const double lost_to_incidents = hazard_of(node.probability) * findable * in_days(settings.incident_loss);
    const double lost_if_slow = settings.slowdown * in_days(duration);
    std::vector<double> stakes;
    stakes.reserve(node.last_run.size());
    for (const Time last : node.last_run) {
        const Duration age = std::max(now - last, Duration{});
        const double in_sight = in_days(std::min({age, settings.lead, duration})) / in_days(duration);
        const double turned_slow = probability_of(in_days(age) / in_days(settings.slow_every));
        stakes.push_back(job_nodes * (lost_to_incidents * in_sight + lost_if_slow * turned_slow));
    }
    return stakes;
}

/// A benchmark that saves more than its own time.
struct Offer {
    Duration ends{};  ///< From the start of the node's visit.
    std::size_t node = 0;
    Purchase purchase;
};

/// All the nodes wait for the last, so it takes the offers up to the length of visit that saves the most.
void take_worthwhile(std::vector<Offer> offers, Duration needed, std::vector<Visit>& visits) {
    std::ranges::stable_sort(offers, {}, &Offer::ends);
    double saved = 0;
    double best = 0;
    std::size_t taken = 0;
    for (std::size_t i = 0; i < offers.size(); ++i) {
        saved += offers[i].purchase.gain;
        const double delay = in_days(std::max(offers[i].ends - needed, Duration{}));
        if (const double net = saved - delay * static_cast<double>(visits.size()); net > best) {
            best = net;
            taken = i + 1;
        }
    }
    for (const Offer& offer : std::span(offers).first(taken))
        visits[offer.node].add(only_benchmark(offer.purchase.benchmark), Why::risk);
}

void add_worthwhile(const Coverage& coverage, std::span<const NodeState> nodes, Duration duration,
                    const PlanSettings& settings, Time now, std::size_t job_nodes,
                    std::vector<Visit>& visits) {
    std::vector<Offer> offers;
    Duration needed{};
    for (std::size_t n = 0; n < nodes.size(); ++n) {
        const NodeState& node = nodes[n];
        BenchmarkSet set = visits[n].set;
        needed = std::max(needed, visit_cost(coverage, node, set, settings));
        const std::vector<Purchase> purchases =
            by_gain_for_time(coverage, set & ~node.unsupported, coverage.all() & ~node.unsupported,
                             savings_at_stake(node, coverage.findable, static_cast<double>(job_nodes),
                                              duration, settings, now),
                             1);
        double wanted = 0;
        for (const Purchase& purchase : purchases) wanted += enough_of_savings * purchase.gain;
        for (const Purchase& purchase : purchases) {
            if (wanted <= 0) break;
            wanted -= purchase.gain;
            set |= only_benchmark(purchase.benchmark);
            offers.push_back({visit_cost(coverage, node, set, settings), n, purchase});
        }
    }
    take_worthwhile(std::move(offers), needed, visits);
}

/// A node that would only wait for the others renews its old results meanwhile, the oldest first. Otherwise
/// each node falls due at a time of its own, and keeps a whole job waiting.
void renew_while_waiting(const Coverage& coverage, std::span<const NodeState> nodes,
                         const PlanSettings& settings, Time now, std::vector<Visit>& visits) {
    Duration longest{};
    for (std::size_t n = 0; n < nodes.size(); ++n)
        longest = std::max(longest, visit_cost(coverage, nodes[n], visits[n].set, settings));
    if (longest == Duration{}) return;
    const Time old = now - std::chrono::round<Duration>(settings.max_age * renewable_age);
    for (std::size_t n = 0; n < nodes.size(); ++n) {
        const NodeState& node = nodes[n];
        std::vector<std::pair<Time, std::size_t>> results;
        for (std::size_t i = 0; i < node.last_run.size(); ++i) {
            if (node.last_run[i] < old) results.emplace_back(node.last_run[i], i);
        }
        std::ranges::sort(results);
        for (const auto& [time, i] : results) {
            if (visit_cost(coverage, node, visits[n].set | only_benchmark(i), settings) <= longest)
                visits[n].add(only_benchmark(i), Why::rotation);
        }
    }
}

/// Nothing if none of those that are allowed finds anything.
BenchmarkSet best_for_its_time(const Chooser& chooser) {
    const Coverage& coverage = chooser.coverage();
    const Uncovered unfound(coverage);
    BenchmarkSet best = 0;
    double best_rate = 0;
    for (std::size_t i = 0; i < coverage.benchmarks.size(); ++i) {
        const double rate = unfound.gain(i) / in_days(coverage.benchmarks[i].duration);
        if (!has_benchmark(chooser.allowed(), i) || rate <= best_rate) continue;
        best = only_benchmark(i);
        best_rate = rate;
    }
    return best;
}

}  // namespace

JobChoice choose_for_job(const Chooser& chooser, std::span<const NodeState> nodes, Duration duration,
                         const PlanSettings& settings, Time now, std::size_t job_nodes) {
    const Coverage& coverage = chooser.coverage();
    JobChoice choice;
    double of_whole = 0;  // the hazard of the nodes that run everything anyway
    double of_rest = 0;
    bool any_due = false;
    for (const NodeState& node : nodes) {
        const Visit& visit = choice.visits.emplace_back(required_visit(node, now - settings.max_age));
        (visit.set == coverage.all() ? of_whole : of_rest) += hazard_of(node.probability);
        any_due = any_due || visit.set != 0;
    }
    choice.probability = probability_of(of_whole + of_rest);

    constexpr double rounding = 1 + 1e-9;
    const double allowed = hazard_of(settings.threshold);
    const double left_by_all = 1 - coverage.findable * chooser.max_coverage();
    const bool in_reach = (of_whole + of_rest) * left_by_all <= allowed * rounding;
    const double room = allowed - of_whole * left_by_all;
    if (of_rest > std::max(room, 0.0)) {
        choice.chosen = in_reach ? chooser.cheapest((1 - room / of_rest) / coverage.findable)
                                 : best_for_its_time(chooser);
    }
    for (Visit& visit : choice.visits) visit.add(choice.chosen, Why::risk);
    const std::vector<Visit> needed = choice.visits;
    if (choice.chosen != 0) {
        add_worthwhile(coverage, nodes, duration, settings, now, std::max(job_nodes, nodes.size()),
                       choice.visits);
        choice.chosen = coverage.all();
        for (const Visit& visit : choice.visits) choice.chosen &= visit.set;
    }

    renew_while_waiting(coverage, nodes, settings, now, choice.visits);
    choice.has_extras = !std::ranges::equal(needed, choice.visits, {}, &Visit::set, &Visit::set);

    std::map<BenchmarkSet, double> hazard_by_set;
    for (std::size_t n = 0; n < nodes.size(); ++n)
        hazard_by_set[choice.visits[n].set & ~nodes[n].unsupported] += hazard_of(nodes[n].probability);
    double left = 0;
    for (const auto& [set, hazard] : hazard_by_set)
        left += hazard * (1 - coverage.findable * coverage.of(set));
    choice.remaining = probability_of(left);
    choice.decision = !in_reach && left > allowed * rounding ? JobDecision::out_of_reach
                      : choice.chosen != 0 || any_due        ? JobDecision::validate
                                                             : JobDecision::skip;
    return choice;
}

JobPlan plan_job(const Coverage& coverage, std::span<const NodeState> nodes, Duration duration,
                 const PlanSettings& settings, Time now, std::size_t job_nodes) {
    BenchmarkSet allowed = coverage.all();
    for (const NodeState& node : nodes) allowed &= ~node.unsupported;
    const Chooser chooser(coverage, allowed);
    const JobChoice choice = choose_for_job(chooser, nodes, duration, settings, now, job_nodes);
    JobPlan plan{describe_visits(coverage, nodes, choice.visits, settings, now),
                 duration,
                 settings.threshold,
                 choice.probability,
                 choice.remaining,
                 coverage.findable,
                 choice.decision,
                 coverage.names_of(choice.chosen),
                 chooser.is_exact() && !choice.has_extras && choice.decision != JobDecision::out_of_reach};
    for (std::size_t n = 0; n < nodes.size(); ++n) {
        NodePlan& node = plan.nodes[n];
        if (node.why != Why::risk) continue;
        node.reason = fmt::format("the job's risk is {}, and this node's {}", format_chance(plan.probability),
                                  format_chance(node.probability));
        if (choice.visits[n].set != choice.chosen) node.reason += "; more is worth its time here";
    }
    return plan;
}

}  // namespace fleetvet::selector
