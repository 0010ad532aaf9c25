#include "selector/offenders/node_evidence.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <vector>

namespace fleetvet::selector {
namespace {

/// The shares of its jobs that an offender may end, each as likely beforehand.
constexpr std::array ended_shares{0.03, 0.06, 0.12, 0.25, 0.5, 0.85};
constexpr std::size_t strengths = ended_shares.size();

/// Log-likelihoods for each of those, less that of a sound node.
using ByStrength = std::array<double, strengths>;

/// Fewer failures are no evidence, however unlikely the baseline makes them.
constexpr int min_offences = 3;

/// No baseline is exact, and with enough jobs any slight error would make a node's guilt certain. So a sound
/// node's jobs may also have hazards that are this much higher than it says, or that are all alike, as where
/// everyone's trial runs fail. Each of the two errors has this chance.
constexpr double underrated_by = 1.25;
constexpr double baseline_error_chance = 0.2;

/// The chance that a user has trouble of their own with a node, such as a broken job that is pinned to it.
constexpr double own_trouble_chance = 0.03;

/// The odds that an offender has stopped, before its later jobs are seen: at a known repair, and unannounced.
constexpr double odds_repair_holds = 3;
constexpr double odds_of_stopping = 0.01;

double log_of_sum(double a, double b) {
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

double log_of_mean(const ByStrength& logs) {
    const double most = std::ranges::max(logs);
    double sum = 0;
    for (const double one : logs) sum += std::exp(one - most);
    return most + std::log(sum / strengths);
}

double failure_chance(double hazard) {
    return -std::expm1(-hazard);
}

/// Logarithms, less that for a sound node and an exact baseline.
struct TrialLikelihood {
    ByStrength offender{};
    double underrated = 0;
    double all_alike = 0;

    void add(const TrialLikelihood& more) {
        for (std::size_t i = 0; i < strengths; ++i) offender[i] += more.offender[i];
        underrated += more.underrated;
        all_alike += more.all_alike;
    }
};

std::vector<TrialLikelihood> likelihoods_of(std::span<const NodeTrial> trials) {
    double mean_chance = 0;
    for (const NodeTrial& trial : trials)
        mean_chance += failure_chance(trial.hazard - trial.of_others) / static_cast<double>(trials.size());
    const double mean_hazard = -std::log1p(-std::min(mean_chance, 1 - 1e-9));
    ByStrength of_success{};
    std::ranges::transform(ended_shares, of_success.begin(), [](double share) { return std::log1p(-share); });

    std::vector<TrialLikelihood> likelihoods;
    likelihoods.reserve(trials.size());
    for (const NodeTrial& trial : trials) {
        // Only the baseline is doubted, or one offender would hide another that shares its jobs.
        const double if_underrated = trial.hazard + (underrated_by - 1) * (trial.hazard - trial.of_others);
        const double if_alike = mean_hazard + trial.of_others;
        TrialLikelihood& own = likelihoods.emplace_back(
            TrialLikelihood{of_success, trial.hazard - if_underrated, trial.hazard - if_alike});
        if (!trial.failed) continue;
        const double chance = failure_chance(trial.hazard);
        for (std::size_t i = 0; i < strengths; ++i)
            own.offender[i] = std::log1p(ended_shares[i] * (1 - chance) / chance);
        own.underrated = std::log(failure_chance(if_underrated) / chance);
        own.all_alike = std::log(failure_chance(if_alike) / chance);
    }
    return likelihoods;
}

/// The evidence that the node offended in just `count` trials from `first`.
NodeEvidence weigh_stretch(std::span<const NodeTrial> trials, std::span<const TrialLikelihood> likelihoods,
                           std::size_t first, std::size_t count) {
    TrialLikelihood all;
    TrialLikelihood plain;
    std::unordered_map<std::uint32_t, TrialLikelihood> by_user;
    for (std::size_t i = first; i < first + count; ++i) {
        const std::optional<std::uint32_t> user = trials[i].user;
        (user ? by_user[*user] : all).add(likelihoods[i]);
        plain.add(likelihoods[i]);
    }
    for (auto& [user, own] : by_user) {
        const double if_own =
            std::log(own_trouble_chance / (1 - own_trouble_chance)) + log_of_mean(own.offender);
        const double if_sound = log_of_sum(0, if_own);
        for (double& one : own.offender) one = log_of_sum(one, if_own) - if_sound;
        own.underrated = log_of_sum(own.underrated, if_own) - if_sound;
        own.all_alike = log_of_sum(own.all_alike, if_own) - if_sound;
        all.add(own);
    }
    const double if_sound =
        log_of_sum(std::log1p(-2 * baseline_error_chance),
                   std::log(baseline_error_chance) + log_of_sum(all.underrated, all.all_alike));
    const double if_offender = log_of_mean(all.offender);
    double share = 0;
    for (std::size_t i = 0; i < strengths; ++i)
        share += ended_shares[i] * std::exp(all.offender[i] - if_offender) / strengths;
    const bool repeats =
        std::ranges::count(trials.subspan(first, count), true, &NodeTrial::failed) >= min_offences;
    return {repeats ? if_offender - if_sound : std::min(0.0, if_offender - if_sound), -std::log1p(-share),
            first, count, log_of_mean(plain.offender)};
}

/// The run of trials that is likeliest to be an offender's: its first, and how many.
std::pair<std::size_t, std::size_t> worst_stretch(std::span<const TrialLikelihood> likelihoods) {
    std::pair<std::size_t, std::size_t> worst{0, likelihoods.size()};
    double most = 0;
    for (std::size_t strength = 0; strength < strengths; ++strength) {
        double sum = 0;
        for (std::size_t first = 0, last = 0; last < likelihoods.size(); ++last) {
            sum += likelihoods[last].offender[strength];
            if (sum <= 0) {
                sum = 0;
                first = last + 1;
            } else if (sum > most) {
                most = sum;
                worst = {first, last + 1 - first};
            }
        }
    }
    return worst;
}

}  // namespace

NodeEvidence weigh_node(std::span<const NodeTrial> trials) {
    const std::vector<TrialLikelihood> likelihoods = likelihoods_of(trials);
    const NodeEvidence throughout = weigh_stretch(trials, likelihoods, 0, trials.size());
    const auto [first, count] = worst_stretch(likelihoods);
    NodeEvidence for_a_while = weigh_stretch(trials, likelihoods, first, count);
    const double any_start =
        std::log1p(static_cast<double>(trials.size()));  // it could have begun at any trial
    for_a_while.log_odds -= any_start;
    NodeEvidence evidence = for_a_while.log_odds > throughout.log_odds ? for_a_while : throughout;
    evidence.log_odds = log_of_sum(throughout.log_odds, for_a_while.log_odds) - std::log(2);
    evidence.log_likelihood = log_of_sum(throughout.log_likelihood, for_a_while.log_likelihood - any_start);
    return evidence;
}

double explained_hazard(std::span<const NodeTrial> trials, const NodeEvidence& evidence) {
    constexpr int halvings = 16;
    constexpr double sure_to_fail = 20;
    double low = 0;
    double high = sure_to_fail;
    for (int i = 0; i < halvings; ++i) {
        const double hazard = (low + high) / 2;
        double slope = -1;  // of the log-likelihood, with one more success so that no failure is certain
        for (const NodeTrial& trial : trials.subspan(evidence.first, evidence.count))
            slope += trial.failed ? 1 / std::expm1(trial.hazard + hazard) : -1;
        (slope > 0 ? low : high) = hazard;
    }
    return high;
}

double chance_still_offending(std::span<const NodeTrial> trials, const NodeEvidence& evidence,
                              Time repaired) {
    double for_stop = 0;  // the log-likelihood that it stopped before this trial, less that it went on
    double at_best_time = 0;
    double at_repair = 0;
    for (std::size_t i = trials.size(); i-- > evidence.first;) {
        const NodeTrial& trial = trials[i];
        for_stop +=
            trial.failed
                ? std::log(failure_chance(trial.hazard) / failure_chance(trial.hazard + evidence.hazard))
                : evidence.hazard;
        at_best_time = std::max(at_best_time, for_stop);
        if (trial.end > repaired) at_repair = for_stop;
    }
    const bool was_repaired = evidence.count > 0 && repaired >= trials[evidence.first].end;
    return 1 / (1 + odds_of_stopping * std::exp(at_best_time) +
                (was_repaired ? odds_repair_holds * std::exp(at_repair) : 0));
}

}  // namespace fleetvet::selector
