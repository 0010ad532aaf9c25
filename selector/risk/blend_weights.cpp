#include "selector/risk/blend_weights.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace fleetvet::selector {
namespace {

/// It rises with every incident and falls with time, as the simple rules do, so it is never far from them.
/// The others are free to rank a failed node below a sound one, and by chance they often do.
constexpr auto anchor = static_cast<std::size_t>(RiskModelKind::recent_count);

/// Mixes are tried in steps of one over this.
constexpr int mix_steps = 4;

/// A mix must beat the anchor by so many standard errors, and by this much AUC for the weight that it takes
/// from it. Smaller gains seldom hold in the next half year.
constexpr double errors_to_beat = 2;
constexpr double auc_to_beat = 0.02;

/// The log odds against a mix without the anchor, before any backtest.
constexpr double prior_log_odds = 8;

/// The log odds that a mix gains by moving one failure from the lowest rank to the highest.
constexpr double log_odds_per_rank = 4;

/// A model with less would only break ties, at random.
constexpr double min_weight = 0.05;

/// Every way to hand `steps` out among the models from `model` on. `constant`, the first, would change no
/// rank.
void add_mixes(ByModel mix, std::size_t model, int steps, std::vector<ByModel>& mixes) {
    const bool is_last = model + 1 == mix.size();
    for (int taken = is_last ? steps : 0; taken <= steps; ++taken) {
        mix[model] = static_cast<double>(taken) / mix_steps;
        if (is_last) {
            mixes.push_back(mix);
        } else {
            add_mixes(mix, model + 1, steps - taken, mixes);
        }
    }
}

/// For each failure, the share of its fold's survivals that the mix put below it.
std::vector<double> ranks_of_failures(std::span<const BacktestFold> folds, const ByModel& mix) {
    const auto mixed = [&](const ByModel& hazards) {
        return std::inner_product(hazards.begin(), hazards.end(), mix.begin(), 0.0);
    };
    std::vector<double> ranks;
    for (const BacktestFold& fold : folds) {
        std::vector<double> others(fold.survivals.size());
        std::ranges::transform(fold.survivals, others.begin(), mixed);
        std::sort(others.begin(), others.end());
        for (const BacktestFold::Failure& failure : fold.failures) {
            const auto [below, through] =
                std::equal_range(others.begin(), others.end(), mixed(failure.hazards));
            const auto halves = static_cast<double>((below - others.begin()) + (through - others.begin()));
            ranks.push_back(others.empty() ? 0.5 : halves / 2 / static_cast<double>(others.size()));
        }
    }
    return ranks;
}

struct RankGain {
    double total = 0;
    double error = 0;
};

/// A rack that goes down at once is one piece of evidence and not dozens, so the standard error takes only
/// the horizons as independent.
RankGain rank_gain(std::span<const BacktestFold> folds, std::span<const double> ranks,
                   std::span<const double> over) {
    const double total =
        std::accumulate(ranks.begin(), ranks.end(), 0.0) - std::accumulate(over.begin(), over.end(), 0.0);
    std::map<std::size_t, double> deviations;
    std::size_t i = 0;
    for (const BacktestFold& fold : folds) {
        for (const BacktestFold::Failure& failure : fold.failures) {
            deviations[failure.time] += ranks[i] - over[i] - total / static_cast<double>(ranks.size());
            ++i;
        }
    }
    double variance = 0;
    for (const auto& [time, deviation] : deviations) variance += deviation * deviation;
    return {total, std::sqrt(variance)};
}

void scale_to_one(ByModel& weights) {
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= sum;
}

}  // namespace

ByModel blend_weights(std::span<const BacktestFold> folds) {
    ByModel alone{};
    alone[anchor] = 1;
    const std::vector<double> anchor_ranks = ranks_of_failures(folds, alone);
    if (anchor_ranks.empty()) return alone;

    std::vector<ByModel> mixes;
    add_mixes({}, 1, mix_steps, mixes);
    std::vector<double> log_odds;
    for (const ByModel& mix : mixes) {
        const RankGain gain = rank_gain(folds, ranks_of_failures(folds, mix), anchor_ranks);
        const double taken = 1 - mix[anchor];
        const double to_beat =
            errors_to_beat * gain.error + auc_to_beat * static_cast<double>(anchor_ranks.size()) * taken;
        log_odds.push_back(log_odds_per_rank * (gain.total - to_beat) - prior_log_odds * taken);
    }

    const double best = std::ranges::max(log_odds);
    ByModel weights{};
    for (std::size_t i = 0; i < mixes.size(); ++i) {
        for (std::size_t model = 0; model < weights.size(); ++model)
            weights[model] += std::exp(log_odds[i] - best) * mixes[i][model];
    }
    scale_to_one(weights);
    std::ranges::replace_if(
        weights, [](double weight) { return weight < min_weight; }, 0.0);
    scale_to_one(weights);
    return weights;
}

double backtest_auc(std::span<const BacktestFold> folds, const ByModel& weights) {
    const std::vector<double> ranks = ranks_of_failures(folds, weights);
    if (ranks.empty()) return 0.5;
    return std::accumulate(ranks.begin(), ranks.end(), 0.0) / static_cast<double>(ranks.size());
}

}  // namespace fleetvet::selector
