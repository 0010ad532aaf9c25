#include "validator/triage/rank_comparison.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "core/stats/distributions.hpp"
#include "core/stats/medians.hpp"

namespace fleetvet::validator {
namespace {

/// The spread of healthy devices that is assumed until the peers show their own: real fleets have 0.4 to
/// 1.7%. It weighs as much as `prior_peers` of them.
constexpr double prior_device_spread = 0.012;
constexpr double prior_peers = 4;

/// The median distance between two normal draws, in standard deviations.
constexpr double median_distance = 0.6745 * std::numbers::sqrt2;

/// The standard error of `midmean` over that of a mean, for normal noise.
constexpr double midmean_error = 1.12;

/// The mean of the middle half; of three values, their median.
double midmean(std::vector<double>& values) {
    if (values.empty()) return 0;
    const auto cut = static_cast<std::ptrdiff_t>((values.size() + 1) / 4);
    const auto first = values.begin() + cut;
    const auto last = values.end() - cut;
    std::nth_element(values.begin(), first, values.end());
    std::nth_element(first, last - 1, values.end());
    return std::accumulate(first, last, 0.0) / static_cast<double>(last - first);
}

/// Bounds a tail of a distribution whose terms fall ever faster, from its first term and the next one's
/// ratio.
double geometric_tail(double log_first, double ratio) {
    return ratio >= 1 ? 1 : std::exp(log_first) / (1 - ratio);
}

/// The chance of `hits` or more in `tries`, each with `chance`.
double binomial_tail(double hits, double tries, double chance) {
    if (chance <= 0 || chance >= 1) return chance;
    return geometric_tail(
        log_choose(tries, hits) + hits * std::log(chance) + (tries - hits) * std::log1p(-chance),
        (tries - hits) / (hits + 1) * chance / (1 - chance));
}

/// Fisher's exact test: the chance that `tries` of `all` values hold `hits` or more of the `all_hits`.
double hypergeometric_tail(double hits, double tries, double all_hits, double all) {
    return geometric_tail(
        log_choose(all_hits, hits) + log_choose(all - all_hits, tries - hits) - log_choose(all, tries),
        (all_hits - hits) * (tries - hits) / ((hits + 1) * (all - all_hits - tries + hits + 1)));
}

/// The members that agree with each other.
struct Agreement {
    double centre = 0;
    double count = 1;
    double device_variance = 0;  ///< Their variance, less that of sampling.
};

/// Speed has a ceiling, so the search starts on the fast side of the middle: two slow ranks of three or four
/// are then not the standard. It takes in those within three standard deviations until that settles.
Agreement find_agreement(std::vector<double> levels, double sampling_variance) {
    constexpr double window = 3;
    constexpr double variance_in_window = 0.973;
    constexpr int max_rounds = 20;
    std::ranges::sort(levels);
    const std::size_t middle = (levels.size() - 2) / 2;
    Agreement found{.centre = levels[middle]};
    // One that agrees with nobody is no standard, if two faster ones agree.
    const double near = window * std::sqrt(2 * (std::pow(prior_device_spread, 2) + sampling_variance));
    for (std::size_t i = middle + 1; i > 0; --i) {
        if (levels[i] - levels[i - 1] > near) continue;
        found.centre = levels[std::min(i, middle)];
        break;
    }
    for (int round = 0; round < max_rounds; ++round) {
        const double devices =
            (prior_peers * std::pow(prior_device_spread, 2) + (found.count - 1) * found.device_variance) /
            (prior_peers + found.count - 1);
        const double reach = window * std::sqrt((devices + sampling_variance) * (1 + 1 / found.count));
        const auto first = std::ranges::lower_bound(levels, found.centre - reach);
        const auto last = std::ranges::upper_bound(levels, found.centre + reach);
        const auto count = static_cast<double>(last - first);
        if (count < 2) break;
        const double mean = std::accumulate(first, last, 0.0) / count;
        if (count == found.count && mean == found.centre) break;
        double squares = 0;
        for (const double level : std::span(first, last)) squares += (level - mean) * (level - mean);
        found = {mean, count, std::max(0.0, squares / (count - 1) / variance_in_window - sampling_variance)};
    }
    return found;
}

}  // namespace

RankComparison::RankComparison(std::vector<StepValue> values, std::size_t members, double risk)
    : values_(std::move(values)),
      starts_(members + 1),
      members_(members),
      tolerance_(std::numeric_limits<double>::infinity()) {
    remove_steps();
    if (std::ranges::count_if(members_, &Member::is_compared) < 2) {
        for (Member& member : members_) member.steps = std::min(member.steps, min_rank_steps - 1);
        return;
    }
    measure_noise();
    set_tolerances(risk);
    find_slow(risk);
    find_spells(risk);
}

std::span<const StepValue> RankComparison::values_of(std::size_t member) const {
    return std::span(values_).subspan(starts_[member], starts_[member + 1] - starts_[member]);
}

void RankComparison::remove_steps() {
    if (values_.empty()) return;
    std::vector<std::vector<std::uint32_t>> by_step(std::ranges::max(values_, {}, &StepValue::step).step + 1);
    std::vector<std::uint32_t> counts(by_step.size());
    for (const StepValue& value : values_) ++counts[value.step];
    std::erase_if(values_, [&](const StepValue& value) { return counts[value.step] < 2; });
    for (std::uint32_t i = 0; i < values_.size(); ++i) {
        by_step[values_[i].step].push_back(i);
        ++members_[values_[i].member].steps;
    }
    std::erase_if(by_step, [](const auto& places) { return places.empty(); });
    for (std::size_t i = 0; i < members_.size(); ++i) starts_[i + 1] = starts_[i] + members_[i].steps;

    // Where steps are missing, the ranks that are there bias a step, so the two are fitted in turn.
    constexpr int rounds = 3;
    std::vector<double> scratch;
    std::vector<double> shared(by_step.size());
    const auto gather = [&](const std::vector<std::uint32_t>& places) {
        scratch.clear();
        for (const std::uint32_t i : places)
            scratch.push_back(values_[i].value - members_[values_[i].member].excess);
    };
    for (int round = 0; round < rounds; ++round) {
        for (std::size_t step = 0; step < by_step.size(); ++step) {
            gather(by_step[step]);
            // The median of three would leave one of them with no noise.
            const double effect =
                scratch.size() == 3 ? (scratch[0] + scratch[1] + scratch[2]) / 3 : midmean(scratch);
            for (const std::uint32_t i : by_step[step]) values_[i].value -= static_cast<float>(effect);
            shared[step] += effect;
        }
        for (std::size_t i = 0; i < members_.size(); ++i) {
            scratch.clear();
            for (const StepValue& value : values_of(i)) scratch.push_back(value.value);
            members_[i].excess = midmean(scratch);
        }
    }
    above_low_.resize(values_.size());
    std::vector<double> leads;
    for (const std::vector<std::uint32_t>& places : by_step) {
        gather(places);
        const double low = lower_median(scratch);
        leads.push_back(std::ranges::max(scratch) - low);
        for (const std::uint32_t i : places) above_low_[i] = values_[i].value - static_cast<float>(low);
    }
    typical_lead_ = lower_median(leads);
    scratch.clear();
    for (std::size_t i = 1; i < shared.size(); ++i) scratch.push_back(std::abs(shared[i] - shared[i - 1]));
    shared_noise_ = lower_median(scratch) / median_distance;
}

/// From the changes between a rank's steps, which its own level does not enter.
void RankComparison::measure_noise() {
    std::vector<double> changes;
    for (std::size_t i = 1; i < values_.size(); ++i) {
        if (values_[i].member == values_[i - 1].member)
            changes.push_back(std::abs(values_[i].value - values_[i - 1].value));
    }
    const auto peers = static_cast<double>(std::ranges::count_if(members_, &Member::is_compared));
    const double free_share = (peers - 1) / peers;  // the steps' own levels took the rest
    // A median is worth under half as many values as a variance. Nor is a job's noise ever wholly unknown.
    constexpr double efficiency = 0.4;
    constexpr double prior_dof = 4;
    noise_dof_ = prior_dof + efficiency * free_share * static_cast<double>(changes.size());
    step_noise_ = lower_median(changes) / median_distance / std::sqrt(free_share);
}

void RankComparison::set_tolerances(double risk) {
    std::vector<double> levels;
    std::vector<double> steps;
    for (const Member& member : members_) {
        if (!member.is_compared()) continue;
        levels.push_back(member.excess);
        steps.push_back(static_cast<double>(member.steps));
    }
    const double step_variance = std::pow(midmean_error * step_noise_, 2);
    const double usual_steps = lower_median(steps);
    const Agreement peers = find_agreement(std::move(levels), step_variance / usual_steps);

    const double dof = prior_peers + peers.count - 1;
    const double devices =
        (prior_peers * std::pow(normal_upper_quantile(risk) * prior_device_spread, 2) +
         (peers.count - 1) * std::pow(student_upper_quantile(risk, dof), 2) * peers.device_variance) /
        dof;
    const double sampling = std::pow(student_upper_quantile(risk, noise_dof_), 2) * step_variance;
    const auto tolerance_with = [&](double count) {
        return std::max(std::log1p(min_rank_slowdown),
                        std::sqrt((devices + sampling / count) * (1 + 1 / peers.count)));
    };
    tolerance_ = tolerance_with(usual_steps);
    for (Member& member : members_) {
        member.excess -= peers.centre;
        member.tolerance = tolerance_with(static_cast<double>(member.steps));
    }
    for (StepValue& value : values_) value.value -= static_cast<float>(peers.centre);
    for (float& value : above_low_) value -= static_cast<float>(peers.centre);
}

/// Among many ranks, some pause in several of a few steps, which the normal law does not foresee. So a high
/// level must also pass one of two tests that the size of a pause cannot sway.
void RankComparison::find_slow(double risk) {
    const auto is_high = [](const Member& member) {
        return member.is_compared() && member.excess > member.tolerance;
    };
    if (std::ranges::none_of(members_, is_high)) return;
    std::vector<float> others;
    for (const StepValue& value : values_) {
        if (!is_high(members_[value.member])) others.push_back(value.value);
    }
    std::ranges::sort(others);
    const double clip = 2 * step_noise_;
    const double deviations = normal_upper_quantile(risk);

    for (std::size_t i = 0; i < members_.size(); ++i) {
        Member& member = members_[i];
        if (!is_high(member)) continue;
        std::vector<float> own;
        double clipped = 0;
        for (const StepValue& value : values_of(i)) {
            own.push_back(value.value);
            clipped += std::clamp<double>(value.value, -clip, clip);
        }
        std::ranges::sort(own, std::greater{});
        const auto count = static_cast<double>(own.size());
        member.slow_steps = static_cast<std::size_t>(
            std::ranges::count_if(own, [&](float value) { return value > member.excess / 2; }));
        if (2 * member.slow_steps <= own.size()) continue;
        member.is_slow = clipped > deviations * step_noise_ * std::sqrt(count);
        for (std::size_t last = own.size() / 2; last < own.size() && !member.is_slow; ++last) {
            const auto as_high =
                static_cast<double>(others.end() - std::ranges::lower_bound(others, own[last]));
            member.is_slow = binomial_tail(static_cast<double>(last + 1), count,
                                           as_high / static_cast<double>(others.size())) < risk;
        }
    }
}

void RankComparison::find_spells(double risk) {
    constexpr std::size_t min_slow_steps = 3;
    constexpr double doubt_over_blame = 20;  // a doubt costs only a longer recording
    const double bar = std::max(tolerance_, 4 * step_noise_);
    double all = 0;
    double all_hits = 0;
    for (std::size_t i = 0; i < values_.size(); ++i) {
        if (members_[values_[i].member].is_slow) continue;
        ++all;
        if (above_low_[i] > bar) ++all_hits;
    }
    for (std::size_t i = 0; i < members_.size(); ++i) {
        Member& member = members_[i];
        if (member.is_slow) continue;
        std::vector<double> slow;
        std::size_t latest = 0;
        for (std::size_t step = 0; step < member.steps; ++step) {
            if (above_low_[starts_[i] + step] <= bar) continue;
            slow.push_back(above_low_[starts_[i] + step]);
            latest = step;
        }
        // One that has kept pace through the last third was warming up, or has recovered.
        if (slow.size() < min_slow_steps || 3 * (latest + 1) <= 2 * member.steps) continue;
        const auto hits = static_cast<double>(slow.size());
        const auto steps = static_cast<double>(member.steps);
        const double chance = hypergeometric_tail(hits, steps, all_hits, all);
        if (chance >= doubt_over_blame * risk) continue;
        member.slow_steps = slow.size();
        member.spell_excess = lower_median(slow);
        if (std::expm1(member.spell_excess) * hits / steps >= min_rank_slowdown / 2)
            (chance < risk ? member.has_spells : member.may_have_spells) = true;
    }
}

}  // namespace fleetvet::validator
