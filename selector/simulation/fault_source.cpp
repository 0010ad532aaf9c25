#include "selector/simulation/fault_source.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/random.hpp"

namespace fleetvet::selector {
namespace {

constexpr Time drawn_start = std::chrono::sys_days{std::chrono::year{2030} / 1 / 1};
constexpr std::size_t max_past_incidents = 1'000'000;
constexpr double max_slowdowns = 1e6;

/// One stream for each fault, so that what a policy does to one node changes no other draw.
Random stream(std::uint64_t seed, std::size_t node, std::size_t number) {
    return Random((seed << 48U) ^ (node << 24U) ^ number);
}

Duration weibull(Random& random, Duration scale, double shape) {
    const double micros = static_cast<double>(scale.count()) * std::pow(random.exponential(1), 1 / shape);
    return Duration{static_cast<std::int64_t>(std::clamp(micros, 1.0, 1e17))};
}

BenchmarkSet draw_finders(Random& random, const Scenario::Validation& validation, double findable) {
    BenchmarkSet set = 0;
    if (random.uniform() >= findable) return set;
    while (set == 0) {
        for (std::size_t i = 0; i < validation.benchmarks.size(); ++i) {
            if (random.uniform() < validation.benchmarks[i].finds) set |= only_benchmark(i);
        }
    }
    return set;
}

/// Straight between the validator's points, from none at a size of 0, and level beyond the last.
double chance_of_finding(const Scenario::Validator& validator, double size) {
    if (validator.finds.empty()) return 1;
    std::pair<double, double> below{0, 0};
    for (const auto& [at, found] : validator.finds) {
        if (size <= at) return std::lerp(below.second, found, (size - below.first) / (at - below.first));
        below = {at, found};
    }
    return below.second;
}

}  // namespace

Time last_turn(std::size_t node, std::size_t nodes, Time start, Duration period) {
    return start - period / static_cast<std::int64_t>(nodes) * static_cast<std::int64_t>(node);
}

FaultSource::FaultSource(const Scenario& scenario, std::uint64_t seed)
    : scenario_(scenario), seed_(seed), start_(drawn_start), replays_(false) {
    const Scenario::Incidents& model = scenario.incidents;
    const Time since = start_ - model.history;
    Random random(~seed);
    for (std::size_t node = 0; node < scenario.cluster.nodes; ++node) {
        const std::string name = std::to_string(node);
        history_.nodes[name] = {since, since};
        NodeFeatures& past = pasts_.emplace_back(NodeFeatures::fresh(since));
        Time strikes = since + weibull(random, model.first_mean, 1);
        while (strikes < start_) {
            if (history_.incidents.size() == max_past_incidents)
                throw Error("the scenario's history would have over a million incidents; shorten it");
            const Time back = std::min(strikes + scenario.cluster.repair, start_);
            history_.incidents.push_back({name, strikes, back});
            past.fail(strikes);
            past.repair(back);
            strikes = back + weibull(random, model.scale, model.shape);
        }
        coming_.push_back({strikes});
    }
    draw_slowdowns();
}

FaultSource::FaultSource(const Scenario& scenario, std::uint64_t seed, const EventHistory& log)
    : scenario_(scenario), seed_(seed), start_(log.first + scenario.incidents.history), replays_(true) {
    for (const NodeEvents& node : log.nodes) {
        pasts_.push_back(Replay(node).advance(start_));
        pasts_.back().repair(start_);
        std::vector<Time>& times = coming_.emplace_back();
        for (const Incident& outage : node.outages) {
            if (outage.start > start_) times.push_back(outage.start);
        }
    }
    draw_slowdowns();
}

void FaultSource::draw_slowdowns() {
    const Scenario::Slow& slow = scenario_.slow;
    slowdowns_.resize(nodes());
    if (slow.sizes.empty()) return;
    const Duration max_age = scenario_.selector.settings.max_age;
    if (in_days(max_age + scenario_.duration) / in_days(slow.every) * static_cast<double>(nodes()) >
        max_slowdowns)
        throw Error("the scenario's nodes would turn slow over a million times; shorten it");
    for (std::size_t node = 0; node < nodes(); ++node) {
        Random random = stream(seed_, node, 0);  // no fault has this number
        for (Time begins = last_turn(node, nodes(), start_, max_age) + weibull(random, slow.every, 1);
             begins < start_ + scenario_.duration; begins += weibull(random, slow.every, 1)) {
            const double size = slow.sizes[random.below(slow.sizes.size())];
            slowdowns_[node].push_back(
                {begins, size,
                 draw_finders(random, scenario_.validation, chance_of_finding(scenario_.validator, size))});
        }
    }
}

Fault FaultSource::next(std::size_t node, Time from, const Fault& last) const {
    const std::vector<Time>& times = coming_[node];
    Fault fault{last.number + 1};
    if (replays_) {
        const auto passed = static_cast<std::size_t>(std::ranges::upper_bound(times, from) - times.begin());
        fault.number = std::max(fault.number, passed + 1);
        if (fault.number > times.size()) return fault;
    }
    Random random = stream(seed_, node, fault.number);
    const Scenario::Incidents& model = scenario_.incidents;
    fault.strikes = fault.number <= times.size() ? times[fault.number - 1]
                                                 : from + weibull(random, model.scale, model.shape);
    fault.found_by = draw_finders(random, scenario_.validation, scenario_.validation.findable);
    return fault;
}

}  // namespace fleetvet::selector
