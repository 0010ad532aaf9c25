#include "validator/model/step_features.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

constexpr std::size_t min_steps_for_tail = 10;
constexpr std::size_t min_steps_for_sag = 20;

/// Single steps are noisier than medians, and a part of a run costs a job less than the whole.
constexpr double plausible_shape_spread = 0.04;
constexpr double min_stutter_in_min_deviations = 3;
constexpr double min_sag_in_min_deviations = 2;

std::size_t tail_rank(std::size_t steps) {
    return std::max<std::size_t>(2, (steps + 19) / 20);
}

/// The chance that as many hiccups as `slow` would keep as steady a beat through a run of `total` steps.
double chance_of_rhythm(const std::vector<std::size_t>& slow, std::size_t total) {
    const std::size_t period = slow[1] - slow[0];
    const auto off_beat = [&](std::size_t a, std::size_t b) { return b - a != period; };
    if (slow.size() < 3 || slow.front() >= period || slow.back() + period < total ||
        std::ranges::adjacent_find(slow, off_beat) != slow.end()) {
        return 1;
    }
    // Once two are placed, each further one has a single place to be.
    return std::pow(static_cast<double>(slow.size()) / static_cast<double>(total), slow.size() - 2) / 8;
}

/// Chernoff's bound on the chance that `share` of so many `steps` are slow, where each is with `rate`.
double chance_of_share(double share, double rate, std::size_t steps) {
    if (share <= rate) return 1;
    const double each =
        std::pow(rate / share, share) * (share < 1 ? std::pow((1 - rate) / (1 - share), 1 - share) : 1);
    return std::pow(each, steps);
}

SlowSteps steps_beyond(std::span<const double> steps, double level, const Scale& scale) {
    const double limit = scale.value(level);
    SlowSteps slow{.of_steps = steps.size()};
    for (std::size_t i = 0; i < steps.size(); ++i) {
        if (scale.better == Better::lower ? steps[i] > limit : steps[i] < limit) slow.places.push_back(i);
    }
    return slow;
}

ShapeFault stutter_of(const SlowSteps& slow, std::span<const double> steps, double median,
                      const Scale& scale) {
    std::vector<double> values;
    values.reserve(slow.places.size());
    for (const std::size_t step : slow.places) values.push_back(steps[step]);
    return {.level = scale.level(median_of(values)),
            .reference = scale.level(median),
            .slow_steps = values.size(),
            .may_pass = 2 * slow.stretches() <= values.size() && slow.stretches() < 3};
}

std::optional<ShapeFault> find_sag(std::span<const double> steps, const Criterion& criterion,
                                   const Threshold& cut) {
    if (criterion.sag.count == 0 || steps.size() < min_steps_for_sag) return std::nullopt;
    // A cohort that speeds up as it warms does not make a level run a fault.
    const double usual = std::min(criterion.sag.center, 0.0);
    const double tolerance = std::max(cut.tolerance(criterion.sag, plausible_shape_spread),
                                      min_sag_in_min_deviations * cut.min_deviation());
    // Nearly every run is too level to sag, which is quicker to see than its two medians.
    const auto [low, high] = std::ranges::minmax(steps);
    if (std::abs(criterion.scale.level(high) - criterion.scale.level(low)) <= tolerance) return std::nullopt;
    const double sag = sag_of(steps, criterion.scale).value_or(0);
    if (sag >= usual - tolerance) return std::nullopt;
    const double early = criterion.scale.level(median_of(steps.first(steps.size() / 2)));
    // Where slow steps come at any time, some runs end in them by chance.
    const auto slow_share = [&](std::span<const double> part) {
        return steps_beyond(part, early + sag / 2, criterion.scale).share();
    };
    const double of_cohort = criterion.tail.center < sag / 2 ? criterion.slow_share.center : 0;
    const double rate = std::max(slow_share(steps.first(steps.size() / 2)), of_cohort);
    const std::span<const double> late = steps.last(steps.size() / 4);
    const double chance = chance_of_share(slow_share(late), rate, late.size());
    if (chance * chance >= cut.chance()) return std::nullopt;
    return ShapeFault{Symptom::sag, early + sag, early + usual, 0, chance >= cut.chance()};
}

std::optional<ShapeFault> find_stutter(std::span<const double> steps, double median,
                                       const Criterion& criterion, const Threshold& cut) {
    if (criterion.tail.count == 0 || steps.size() < min_steps_for_tail) return std::nullopt;
    const SlowSteps found = find_slow_steps(steps, median, criterion, cut);
    const std::vector<std::size_t>& slow = found.places;
    if (slow.size() < tail_rank(steps.size())) return std::nullopt;
    const auto count = static_cast<double>(slow.size());
    const auto total = static_cast<double>(steps.size());
    // Hiccups that come in bursts are fewer events than steps.
    const bool bunched = 2 * found.stretches() <= slow.size();
    const double burst = bunched || !found.are_many() ? criterion.hiccup_burst : 1;
    const double chance = poisson_tail(count / burst, criterion.hiccup_rate * total / burst) *
                          chance_of_rhythm(slow, steps.size());
    if (chance * chance >= cut.chance()) return std::nullopt;
    ShapeFault fault = stutter_of(found, steps, median, criterion.scale);
    fault.needs_repeat = chance >= cut.chance();
    return fault;
}

/// The steps that lie in the slow end of the criterion's CDF, once the two medians are aligned.
SlowSteps in_slow_end(std::span<const double> steps, double median, const Criterion& criterion,
                      const Threshold& cut) {
    const auto level_at = [&](double share) {
        return criterion.scale.level(sorted_quantile(criterion.sample, share));
    };
    const double quartile = level_at(criterion.scale.better == Better::lower ? 0.75 : 0.25);
    const double depth =
        std::max(min_sag_in_min_deviations * cut.min_deviation(), 1.5 * (level_at(0.5) - quartile));
    return steps_beyond(steps, criterion.scale.level(median) - depth, criterion.scale);
}

/// Too many steps in the slow end of the CDF, though none need be slower than a healthy device's slowest.
std::optional<ShapeFault> find_heavy_slow_end(std::span<const double> steps, double median,
                                              const Criterion& criterion, const Threshold& cut) {
    constexpr double min_excess = 0.15;
    const RobustFit& usual = criterion.slow_share;
    if (usual.count == 0 || steps.size() < min_steps_for_sag) return std::nullopt;
    const SlowSteps slow = in_slow_end(steps, median, criterion, cut);
    const auto count = static_cast<double>(slow.places.size());
    const auto total = static_cast<double>(steps.size());
    if (slow.share() < usual.center + min_excess || slow.share() < usual.center + cut.tolerance(usual))
        return std::nullopt;
    const double chance = poisson_tail(count, std::max(1.0, (usual.center + usual.spread) * total));
    if (chance * chance >= cut.chance()) return std::nullopt;
    ShapeFault fault = stutter_of(slow, steps, median, criterion.scale);
    fault.needs_repeat = chance >= cut.chance() || 2 * slow.stretches() <= slow.places.size();
    fault.may_pass = true;
    return fault;
}

}  // namespace

std::optional<double> slow_share_of(std::span<const double> steps, double median, const Criterion& criterion,
                                    const Threshold& cut) {
    if (steps.size() < min_steps_for_sag) return std::nullopt;
    return in_slow_end(steps, median, criterion, cut).share();
}

std::optional<double> tail_of(std::span<const double> steps, double median, const Scale& scale) {
    if (steps.size() < min_steps_for_tail) return std::nullopt;
    thread_local std::vector<double> scratch;
    scratch.assign(steps.begin(), steps.end());
    const std::size_t rank = tail_rank(steps.size());
    const std::size_t step = scale.better == Better::lower ? steps.size() - rank : rank - 1;
    place_rank(scratch, step);
    return scale.level(scratch[step]) - scale.level(median);
}

std::optional<double> sag_of(std::span<const double> steps, const Scale& scale) {
    if (steps.size() < min_steps_for_sag) return std::nullopt;
    return scale.level(median_of(steps.last(steps.size() / 4))) -
           scale.level(median_of(steps.first(steps.size() / 2)));
}

std::size_t SlowSteps::stretches() const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < places.size(); ++i)
        count += i == 0 || places[i] > places[i - 1] + 1 ? 1U : 0U;
    return count;
}

bool SlowSteps::are_many() const {
    constexpr double stutter_share = 0.085;
    return places.size() > 1 &&
           static_cast<double>(places.size()) >= stutter_share * static_cast<double>(of_steps);
}

bool SlowSteps::is_one_burst() const {
    return places.size() > 1 && stretches() == 1 && places.back() + 1 < of_steps;
}

SlowSteps find_slow_steps(std::span<const double> steps, double median, const Criterion& criterion,
                          const Threshold& cut) {
    const double tolerance = std::max(cut.tolerance(criterion.tail, plausible_shape_spread),
                                      min_stutter_in_min_deviations * cut.min_deviation());
    return steps_beyond(steps, criterion.scale.level(median) + criterion.tail.center - tolerance,
                        criterion.scale);
}

std::optional<ShapeFault> find_shape_fault(std::span<const double> steps, double median,
                                           const Criterion& criterion, const Threshold& cut) {
    // A sag has slow steps too, and a stutter a heavy slow end, so the narrowest description comes first.
    const auto sag = find_sag(steps, criterion, cut);
    if (sag && !sag->needs_repeat) return sag;
    if (const auto stutter = find_stutter(steps, median, criterion, cut)) return stutter;
    if (sag) return sag;
    return find_heavy_slow_end(steps, median, criterion, cut);
}

}  // namespace fleetvet::validator
