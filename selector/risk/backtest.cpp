#include "selector/risk/backtest.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/error.hpp"
#include "selector/risk/forecasts.hpp"
#include "selector/risk/model_selection.hpp"
#include "selector/risk/risk_model.hpp"

namespace fleetvet::selector {
namespace {

/// Calls `visit` with each run of items whose keys are equal.
template <typename Item>
void for_each_run(std::span<Item> items, auto key, auto visit) {
    for (auto first = items.begin(); first != items.end();) {
        const auto last = std::find_if(first, items.end(), [&](const Item& item) {
            return std::invoke(key, item) != std::invoke(key, *first);
        });
        visit(std::span<Item>(first, last));
        first = last;
    }
}

/// Counts numbers below a bound, in logarithmic time (Fenwick's tree).
class RankCounter {
public:
    explicit RankCounter(std::size_t ranks) : tree_(ranks + 1) {}

    void add(std::size_t rank) {
        for (++rank; rank < tree_.size(); rank += rank & -rank) ++tree_[rank];
    }

    [[nodiscard]] double below(std::size_t rank) const {
        double count = 0;
        for (; rank > 0; rank -= rank & -rank) count += tree_[rank];
        return count;
    }

private:
    std::vector<double> tree_;
};

/// `forecasts` are in order of probability.
std::optional<double> concordance_of(std::vector<Forecast> forecasts) {
    struct Ranked {
        Time next_incident;
        std::size_t rank;
    };
    std::ranges::stable_sort(forecasts, {}, &Forecast::at);
    double pairs = 0;
    double agreeing = 0;
    for_each_run(std::span(forecasts), &Forecast::at, [&](std::span<Forecast> together) {
        std::vector<Ranked> nodes;
        for_each_run(together, &Forecast::probability, [&](std::span<Forecast> alike) {
            const std::size_t rank = nodes.size();
            for (const Forecast& one : alike) nodes.push_back({one.next_incident, rank});
        });
        std::ranges::sort(nodes, std::greater{}, &Ranked::next_incident);
        RankCounter later(nodes.size());
        for_each_run(std::span(nodes), &Ranked::next_incident, [&](std::span<Ranked> failing) {
            for (const Ranked& node : failing) {
                pairs += later.below(nodes.size());
                agreeing += (later.below(node.rank) + later.below(node.rank + 1)) / 2;
            }
            for (const Ranked& node : failing) later.add(node.rank);
        });
    });
    return pairs > 0 ? std::optional(agreeing / pairs) : std::nullopt;
}

CalibrationBin bin_of(std::span<const Forecast> forecasts) {
    CalibrationBin bin{forecasts.size()};
    for (const Forecast& forecast : forecasts) {
        bin.predicted += forecast.probability;
        if (forecast.failed) ++bin.observed;
    }
    return bin;
}

/// `forecasts` are in order of probability. Equal ones stay together, so there may be fewer bins.
std::vector<CalibrationBin> calibration_of(std::span<const Forecast> forecasts) {
    std::vector<CalibrationBin> bins;
    auto first = forecasts.begin();
    for (const std::size_t percent : {50U, 80U, 90U, 99U, 100U}) {
        const double highest = forecasts[(forecasts.size() * percent + 99) / 100 - 1].probability;
        const auto last = std::ranges::upper_bound(forecasts, highest, {}, &Forecast::probability);
        if (last > first) bins.push_back(bin_of({first, last}));
        first = last;
    }
    return bins;
}

struct SimpleRule {
    std::string_view name;
    double (*rank)(const NodeFeatures& past, Time at);  ///< 0 or more; the higher, the riskier.
};

constexpr SimpleRule simple_rules[]{
    {"incident count", [](const NodeFeatures& past, Time) { return static_cast<double>(past.incidents); }},
    {"incidents per day of service",
     [](const NodeFeatures& past, Time at) {
         return static_cast<double>(past.incidents) / std::max(1.0, past.days_served(at));
     }},
    {"time since the last incident",
     [](const NodeFeatures& past, Time at) {
         return past.incidents == 0 ? 0 : 1 / (1 + in_days(at - past.changed) + past.last_down_days);
     }},
    {"time since the last repair",
     [](const NodeFeatures& past, Time at) {
         return past.incidents == 0 ? 0 : 1 / (1 + in_days(at - past.changed));
     }},
};

}  // namespace

ForecastScore score_forecasts(std::vector<Forecast> forecasts) {
    if (forecasts.empty()) return {};
    std::ranges::sort(forecasts, {}, &Forecast::probability);
    ForecastScore score{.total = bin_of(forecasts), .calibration = calibration_of(forecasts)};
    const auto count = static_cast<double>(forecasts.size());
    double safer = 0;
    double safer_survivors = 0;
    double agreeing = 0;
    double in_tenth = 0;
    for_each_run(std::span(forecasts), &Forecast::probability, [&](std::span<Forecast> alike) {
        const double p = alike[0].probability;
        const auto size = static_cast<double>(alike.size());
        const auto failed = static_cast<double>(bin_of(alike).observed);
        const double survived = size - failed;
        agreeing += failed * (safer_survivors + survived / 2);
        in_tenth += failed * std::clamp((safer + size - 0.9 * count) / size, 0.0, 1.0);
        score.brier += (failed * (1 - p) * (1 - p) + survived * p * p) / count;
        score.log_loss -=
            (failed * std::log(std::max(p, 1e-12)) + survived * std::log(std::max(1 - p, 1e-12))) / count;
        safer += size;
        safer_survivors += survived;
    });
    if (const auto failed = static_cast<double>(score.total.observed); failed > 0) {
        score.riskiest_tenth = in_tenth / failed;
        if (safer_survivors > 0) score.auc = agreeing / (failed * safer_survivors);
    }
    score.concordance = concordance_of(std::move(forecasts));
    return score;
}

Backtest backtest(const IncidentLog& log, Time split, Time end, Duration horizon, std::uint64_t seed) {
    constexpr double max_questions = 50e6;
    const EventHistory whole = fleet_past(log, end);
    if (in_days(end - split) / in_days(horizon) * static_cast<double>(whole.nodes.size() + 1) > max_questions)
        throw Error("that is over {:.0f} forecasts; take a longer horizon or a shorter test", max_questions);
    const std::vector<Time> times = forecast_times(whole, split, horizon);
    const EventHistory before = fleet_past(log, split);

    const auto score = [&](auto probability) {
        std::vector<Forecast> forecasts;
        for (const NodeEvents& node : whole.nodes) {
            for_each_question(node, times, [&](std::size_t i, const NodeFeatures& past, Time next) {
                forecasts.push_back(
                    {probability(past, times[i]), next <= times[i] + horizon, times[i], next});
            });
        }
        if (forecasts.empty()) {
            throw Error(
                "there is nothing to score: the log watches no node in service for {} between {} and {}; "
                "split it earlier, or import later incidents",
                format_duration(horizon), format_time(split), format_time(end));
        }
        return score_forecasts(std::move(forecasts));
    };

    Backtest result{end, horizon, fit_risk(log, split, seed)};
    const auto add_model = [&](const RiskFit& fit) {
        const auto model = make_risk_model(fit);
        result.models.push_back({fit.kind, score([&](const NodeFeatures& past, Time at) {
                                     return model->probability(past, at, horizon);
                                 })});
    };
    for (const RiskModelKind kind : risk_model_kinds)
        add_model(kind == result.chosen.kind ? result.chosen : fit_risk_model(kind, before, seed));
    if (result.chosen.kind == RiskModelKind::blend) add_model(result.chosen);
    for (const SimpleRule& rule : simple_rules) {
        result.rules.push_back({rule.name, score([&](const NodeFeatures& past, Time at) {
                                    const double rank = rule.rank(past, at);
                                    return rank / (1 + rank);
                                })});
    }
    return result;
}

}  // namespace fleetvet::selector
