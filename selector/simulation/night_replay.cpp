#include "selector/simulation/night_replay.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/base/random.hpp"
#include "selector/plan/night_plan.hpp"
#include "selector/simulation/estimate.hpp"
#include "selector/simulation/fault_source.hpp"

namespace fleetvet::selector {
namespace {

constexpr std::chrono::days one_day{1};

/// One seed's nights.
class Nights {
public:
    Nights(const Scenario& scenario, const EventHistory& log, const RiskModel& model, std::uint64_t seed)
        : log_(log),
          model_(model),
          settings_(scenario.selector.settings),
          lead_(scenario.validation.lead.value_or(one_day)),
          faults_(scenario, seed, log),
          random_(seed) {
        const double nodes =
            std::floor(scenario.selector.night_share * static_cast<double>(log.nodes.size()));
        settings_.overhead = {};
        settings_.budget = suite_.cost(suite_.all()) * static_cast<std::int64_t>(nodes);
        for (const NodeEvents& node : log.nodes) {
            last_run_.push_back(
                last_turn(replays_.size(), log.nodes.size(), faults_.start(), settings_.max_age));
            replays_.emplace_back(node);
        }
        selector_found_.resize(log.nodes.size());
        random_found_.resize(log.nodes.size());
        for (Time now = faults_.start(); now < log.last; now += one_day, ++nights) run_night(now);
    }

    std::size_t nights = 0;
    double validations = 0;
    double selector = 0;
    double random = 0;

private:
    void run_night(Time now) {
        std::vector<std::size_t> serving;
        std::vector<NodeState> states;
        for (std::size_t node = 0; node < log_.nodes.size(); ++node) {
            const NodeFeatures& past = replays_[node].advance(now);
            if (past.down) continue;
            serving.push_back(node);
            states.push_back(
                {.probability = model_.probability(past, now, one_day), .last_run = {last_run_[node]}});
            require_after_incident(states.back(), past, suite_.all());
        }
        const std::vector<Visit> visits =
            choose_for_night(suite_, states, settings_, now, random_.below(SIZE_MAX));
        std::vector<std::size_t> drawn = serving;
        random_.shuffle(drawn);
        for (std::size_t i = 0; i < serving.size(); ++i) {
            if (visits[i].set == 0) continue;
            ++validations;
            last_run_[serving[i]] = now;
            if (finds_anew(serving[i], now, selector_found_)) ++selector;
            if (finds_anew(drawn.back(), now, random_found_)) ++random;
            drawn.pop_back();
        }
    }

    bool finds_anew(std::size_t node, Time now, std::vector<Time>& found) const {
        const Fault fault = faults_.next(node, now);
        if (fault.found_by == 0 || fault.strikes > now + lead_ || fault.strikes == found[node]) return false;
        found[node] = fault.strikes;
        return true;
    }

    const EventHistory& log_;
    const RiskModel& model_;
    const Coverage suite_{.benchmarks = {{"suite", std::chrono::hours{1}}}, .kinds = {{1, {1}}}};
    PlanSettings settings_;
    Duration lead_;
    FaultSource faults_;
    Random random_;
    std::vector<Replay> replays_;
    std::vector<Time> last_run_;
    std::vector<Time> selector_found_;  ///< By node, the last incident that was pre-empted.
    std::vector<Time> random_found_;
};

}  // namespace

NightReplay replay_nights(const Scenario& scenario, const EventHistory& log, const RiskModel& model) {
    NightReplay replay{.share = scenario.selector.night_share};
    std::vector<double> selector(scenario.seeds);
    std::vector<double> random(scenario.seeds);
    std::vector<double> spent(scenario.seeds);
    parallel_for(scenario.seeds, [&](std::size_t i) {
        const Nights nights(scenario, log, model, scenario.first_seed + i);
        selector[i] = nights.selector;
        random[i] = nights.random;
        spent[i] = nights.validations / static_cast<double>(nights.nights * log.nodes.size());
        if (i == 0) replay.nights = nights.nights;
    });
    for (const NodeEvents& node : log.nodes) {
        replay.incidents +=
            static_cast<std::size_t>(std::ranges::count_if(node.outages, [&](const Incident& one) {
                return one.start > log.first + scenario.incidents.history;
            }));
    }
    replay.node_days = estimate_mean(spent);
    replay.spent = replay.node_days.mean;
    replay.advantage = estimate_share(selector, random);
    replay.selector = estimate_mean(selector);
    replay.random = estimate_mean(random);
    return replay;
}

}  // namespace fleetvet::selector
