#include "selector/risk/model_selection.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "core/base/parallel.hpp"
#include "core/base/random.hpp"
#include "selector/risk/blend_weights.hpp"
#include "selector/risk/forecasts.hpp"
#include "selector/risk/risk_model.hpp"

namespace fleetvet::selector {
namespace {

constexpr std::size_t folds = 5;

constexpr std::size_t kinds = std::size(risk_model_kinds);

/// About how many forecasts that met no incident are kept, to rank the others among. More would barely
/// change an AUC.
constexpr double survivals_kept = 5000;

/// A day, unless the log is too short or too long for that.
Duration scoring_horizon(const EventHistory& fleet) {
    Duration span = fleet.until - fleet.first;
    for (const Period& silence : fleet.silences) span -= silence.to - silence.from;
    const Duration step = std::clamp<Duration>(std::chrono::days{1}, span / 1000, span / 20);
    return std::max<Duration>({step, (fleet.until - fleet.first) / 100'000, std::chrono::minutes{1}});
}

struct RollingBacktest {
    ByModel log_likelihoods{};
    std::array<BacktestFold, folds> stretches;

    void add(const RollingBacktest& more) {
        std::ranges::transform(log_likelihoods, more.log_likelihoods, log_likelihoods.begin(), std::plus{});
        for (std::size_t fold = 0; fold < folds; ++fold) {
            std::ranges::copy(more.stretches[fold].failures, std::back_inserter(stretches[fold].failures));
            std::ranges::copy(more.stretches[fold].survivals, std::back_inserter(stretches[fold].survivals));
        }
    }
};

/// Each model is fitted to all that came before a fold, and asked in that fold.
RollingBacktest rolling_backtest(const IncidentLog& log, const EventHistory& fleet,
                                 std::span<const Time> times, Duration horizon, std::uint64_t seed) {
    const auto fold_of = [&](std::size_t time) { return time * folds / times.size(); };
    std::array<std::array<std::unique_ptr<RiskModel>, kinds>, folds> models;
    parallel_for(folds, [&](std::size_t fold) {
        const EventHistory before = fleet_past(log, times[(fold * times.size() + folds - 1) / folds]);
        for (std::size_t kind = 0; kind < kinds; ++kind)
            models[fold][kind] = make_risk_model(fit_risk_model(risk_model_kinds[kind], before, seed));
    });
    const double share_kept = survivals_kept / static_cast<double>(fleet.nodes.size() * times.size());
    std::vector<RollingBacktest> nodes(fleet.nodes.size());
    parallel_for(nodes.size(), [&](std::size_t node) {
        Random random(seed * nodes.size() + node);
        for_each_question(fleet.nodes[node], times, [&](std::size_t i, const NodeFeatures& past, Time next) {
            const bool failed = next <= times[i] + horizon;
            ByModel hazards{};
            for (std::size_t kind = 0; kind < kinds; ++kind) {
                hazards[kind] = models[fold_of(i)][kind]->cumulative_hazard(past, times[i], horizon);
                nodes[node].log_likelihoods[kind] +=
                    failed ? std::log(std::max(-std::expm1(-hazards[kind]), 1e-12)) : -hazards[kind];
            }
            BacktestFold& stretch = nodes[node].stretches[fold_of(i)];
            if (failed) {
                stretch.failures.push_back({hazards, i});
            } else if (random.uniform() < share_kept) {
                stretch.survivals.push_back(hazards);
            }
        });
    });
    RollingBacktest all;
    for (const RollingBacktest& node : nodes) all.add(node);
    return all;
}

RiskFit prior_fit(const EventHistory& fleet, RiskFit constant) {
    RiskFit fit = std::move(constant);
    if (fleet.has_site_log && fit.incidents > 0) {
        fit = fit_risk_model(RiskModelKind::recent_count, fleet, fit.seed);
    } else {
        fit.kind = RiskFit{}.kind;
    }
    // Quiet nights say nothing of the crashes between them.
    if (!fleet.has_site_log) fit.rate = std::max(fit.rate, prior_incidents_per_day);
    fit.from_prior = true;
    return fit;
}

}  // namespace

RiskFit fit_risk(const IncidentLog& log, Time until, std::uint64_t seed) {
    const EventHistory fleet = fleet_past(log, until);
    const Duration horizon = scoring_horizon(fleet);
    std::vector<Time> times = forecast_times(fleet, fleet.first, horizon);
    times.erase(times.begin(), times.begin() + std::ssize(times) / 4);

    RiskFit fit = fit_risk_model(RiskModelKind::constant, fleet, seed);
    if (fit.incidents < min_incidents_to_choose || times.size() < folds) return prior_fit(fleet, fit);

    const RollingBacktest tried = rolling_backtest(log, fleet, times, horizon, seed);
    const ByModel weights = blend_weights(tried.stretches);
    fit.kind = RiskModelKind::blend;
    for (std::size_t kind = 0; kind < kinds; ++kind) {
        ByModel alone{};
        alone[kind] = 1;
        fit.trials.push_back({risk_model_kinds[kind], tried.log_likelihoods[kind] - tried.log_likelihoods[0],
                              backtest_auc(tried.stretches, alone)});
        if (weights[kind] == 0) continue;
        RiskFit& member = fit.members.emplace_back(fit_risk_model(risk_model_kinds[kind], fleet, seed));
        member.share = weights[kind];
        fit.uses_signs = fit.uses_signs || member.uses_signs;
    }
    std::ranges::stable_sort(fit.members, std::greater{}, &RiskFit::share);
    return fit;
}

}  // namespace fleetvet::selector
