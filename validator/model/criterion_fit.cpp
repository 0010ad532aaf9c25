#include "validator/model/criterion_fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "core/stats/ecdf.hpp"
#include "validator/model/mixture.hpp"
#include "validator/model/representative.hpp"
#include "validator/model/step_features.hpp"

namespace fleetvet::validator {
namespace {

double size_of(const auto& range) {
    return static_cast<double>(range.size());
}

std::vector<double> medians_of(std::span<const Sample> samples) {
    std::vector<double> medians;
    medians.reserve(samples.size());
    for (const Sample& sample : samples) medians.push_back(sample.median);
    return medians;
}

/// The last decimal place that any of `values` uses, from 1 down to a millionth; 0 if that is finer
/// than `finest`, or they use more.
double resolution_of(std::span<const double> values, double finest = 0) {
    for (const double resolution : {1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6}) {
        if (resolution < finest) break;
        const auto is_multiple = [&](double value) {
            return std::abs(value / resolution - std::round(value / resolution)) < 1e-6;
        };
        if (std::ranges::all_of(values, is_multiple)) return resolution;
    }
    return 0;
}

/// Rounding makes most devices read alike and the rest a whole step off, which is no fault. It is told
/// from a true constant, such as a link's width, by devices that read one step better, or by many
/// that read one step worse on a time of a single digit.
double rounding_spread(std::span<const double> values, const Criterion& criterion) {
    const Scale& scale = criterion.scale;
    const double center = scale.value(criterion.level.center);
    const double step = resolution_of(values, std::abs(center) * criterion.level.spread);
    if (step == 0) return 0;
    const double gain = scale.better == Better::lower ? -step : step;
    const auto reading = [&](double value) {
        return static_cast<double>(
            std::ranges::count_if(values, [&](double v) { return std::abs(v - value) < 0.6 * step; }));
    };
    const bool coarse_time = scale.better == Better::lower && center < 9.5 * step;
    const bool many_worse = coarse_time && reading(center - gain) >= std::max(2.0, 0.1 * size_of(values));
    if (reading(center + gain) == 0 && !many_worse) return 0;
    return 0.4 * std::abs(scale.level(center + step) - criterion.level.center);
}

/// Healthy counts form a continuum upward from the median. What lies beyond a fourfold gap does not belong.
void fit_counter(std::span<const Sample> samples, Criterion& criterion) {
    std::vector<double> counts;
    for (const Sample& sample : samples) counts.push_back(count_of(sample.steps()));
    sort_levels(counts);
    const double unit = resolution_of(counts);
    const double usual = counts[(counts.size() - 1) / 2];
    for (const double count : counts) {
        if (count > std::max(criterion.counter_limit, usual)) break;
        criterion.counter_limit = 4 * std::max(count, 0.0) + 2 * unit;
    }
    criterion.level = {criterion.scale.level(usual), 0, size_of(counts)};
    criterion.sample = {usual};
}

/// Among a few nodes, only what every one of them shows is design. But no fault makes a place far faster, so
/// there one node that lags must not set the standard. `own` is sorted.
double level_of_few(const std::vector<double>& own, double center) {
    constexpr double far_faster = 0.1;
    if (own.size() >= 3 && own[1] - center > std::max(far_faster, 5 * (own.back() - own[1]))) return own[1];
    return std::clamp(center, own.front(), own.back());
}

/// A place that is slower on every node, such as a GPU behind a shared switch, is so by design.
std::map<std::string, double> fit_offsets(const FleetIndex& fleet, std::span<const Sample> samples,
                                          std::span<const double> levels, std::size_t nodes) {
    if (nodes < 2 || samples.size() == nodes) return {};
    std::unordered_map<std::uint32_t, std::vector<double>> by_place;
    for (std::size_t i = 0; i < samples.size(); ++i) by_place[samples[i].place].push_back(levels[i]);
    std::erase_if(by_place, [&](const auto& place) {
        return place.second.size() < std::max<std::size_t>(2, nodes / 4);
    });
    if (by_place.size() < 2) return {};
    std::vector<double> centers;
    for (auto& [place, own] : by_place) {
        sort_levels(own);
        centers.push_back(sorted_quantile(own, 0.5));
    }
    const double center = median_of(centers);
    const double least = fleet.settings().min_deviation;
    std::map<std::string, double> offsets;
    for (const auto& [place, own] : by_place) {
        const double spread = (sorted_quantile(own, 0.75) - sorted_quantile(own, 0.25)) / 1.349;
        const bool few = own.size() < 6;
        const double offset = (few ? level_of_few(own, center) : sorted_quantile(own, 0.5)) - center;
        const double by_chance = few ? least : std::max(least / 10, 5 * spread / std::sqrt(size_of(own)));
        if (std::abs(offset) > by_chance) offsets[fleet.place_name(place)] = offset;
    }
    return offsets;
}

RobustFit fit_siblings(std::span<const Sample> samples, std::span<const double> levels,
                       const Threshold& cut) {
    std::vector<double> gaps;
    std::vector<double> references;
    double nodes = 0;
    for_each_node(samples, [&](std::span<const Sample> own, std::size_t first) {
        if (own.size() < 2) return;
        ++nodes;
        references.resize(own.size());
        sibling_references(levels.subspan(first, own.size()), references);
        for (std::size_t i = 0; i < own.size(); ++i) gaps.push_back(levels[first + i] - references[i]);
    });
    if (nodes < 2) return {};
    return fit_population(gaps, cut, 1 - nodes / size_of(gaps)).healthy;
}

/// How often healthy devices have slow steps, and how those bunch. A sample with many stutters and is left
/// out, unless they are one burst and such bursts are commonplace in the cohort.
void fit_hiccups(std::span<const Sample> samples, const Threshold& cut, Criterion& criterion) {
    std::vector<SlowSteps> found;
    found.reserve(samples.size());
    for (const Sample& sample : samples)
        found.push_back(find_slow_steps(sample.steps(), sample.median, criterion, cut));
    const auto bursts = static_cast<double>(std::ranges::count_if(found, &SlowSteps::is_one_burst));
    const bool bursts_are_usual = bursts >= std::max(3.0, 0.02 * size_of(samples));

    double hiccups = 0;
    double squares = 0;
    double steps = 0;
    double runs = 0;
    for (const SlowSteps& slow : found) {
        if (slow.are_many() && !(bursts_are_usual && slow.is_one_burst())) continue;
        hiccups += size_of(slow.places);
        squares += size_of(slow.places) * size_of(slow.places);
        steps += static_cast<double>(slow.of_steps);
        ++runs;
    }
    criterion.hiccup_rate = (hiccups + 0.5) / std::max(steps, 1.0);
    if (hiccups > 0) criterion.hiccup_burst = std::max(1.0, squares / hiccups - hiccups / runs);
}

void fit_shapes(std::span<const Sample> samples, const Threshold& cut, Criterion& criterion) {
    std::vector<double> tails;
    std::vector<double> sags;
    for (const Sample& sample : samples) {
        if (sample.snapshot->step_ends.empty()) continue;
        if (const auto tail = tail_of(sample.steps(), sample.median, criterion.scale)) tails.push_back(*tail);
        if (const auto sag = sag_of(sample.steps(), criterion.scale)) sags.push_back(*sag);
    }
    // What half of a cohort does is its nature, so of two equal populations the worse one sets the band.
    const auto band_of = [&](std::vector<double>& levels) {
        if (levels.size() < 4) return RobustFit{};
        const Population population = fit_population(levels, cut);
        return population.slower.count > 0 ? population.slower : population.healthy;
    };
    criterion.tail = band_of(tails);
    criterion.sag = band_of(sags);
    if (criterion.tail.count > 0) fit_hiccups(samples, cut, criterion);
}

RobustFit fit_slow_share(std::span<const Sample> samples, const Threshold& cut, const Criterion& criterion) {
    constexpr std::size_t min_samples = 10;
    std::vector<double> shares;
    for (const Sample& sample : samples) {
        if (const auto share = slow_share_of(sample.steps(), sample.median, criterion, cut))
            shares.push_back(*share);
    }
    sort_levels(shares);
    return shares.size() < min_samples ? RobustFit{} : fit_band(shares);
}

std::vector<double> thinned(const Ecdf& sample) {
    constexpr std::size_t max_steps = 101;
    if (sample.values().size() <= max_steps) return {sample.values().begin(), sample.values().end()};
    std::vector<double> quantiles;
    for (std::size_t i = 0; i < max_steps; ++i)
        quantiles.push_back(sample.quantile((static_cast<double>(i) + 0.5) / max_steps));
    return quantiles;
}

/// The typical sample, and how well the metric tells healthy from flagged.
void describe(std::span<const Sample> samples, std::span<const double> levels, const Threshold& cut,
              double alpha, Criterion& criterion) {
    constexpr std::size_t max_compared = 32;
    const double tolerance = cut.tolerance(criterion.level);
    const Scale& scale = criterion.scale;
    const double center = criterion.level.center;
    std::vector<std::size_t> healthy;
    double farthest_healthy = 0;
    double nearest_flagged = HUGE_VAL;
    for (std::size_t i = 0; i < samples.size(); ++i) {
        const double loss = center - levels[i];
        if (std::abs(loss) <= tolerance) healthy.push_back(i);
        if (loss <= tolerance) farthest_healthy = std::max(farthest_healthy, loss);
        if (loss > tolerance) nearest_flagged = std::min(nearest_flagged, loss);
    }
    if (nearest_flagged != HUGE_VAL && farthest_healthy > 0 && !criterion.is_split()) {
        criterion.margin_ratio = std::expm1(-nearest_flagged) / std::expm1(-farthest_healthy);
    }
    criterion.tolerance =
        -scale.deviation(center - std::min(tolerance, cut.gross_loss(scale, criterion.level)), center);

    std::vector<Ecdf> compared;
    const std::size_t count = std::min(healthy.size(), max_compared);
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t chosen = healthy[(2 * i + 1) * healthy.size() / (2 * count)];
        if (find_shape_fault(samples[chosen].steps(), samples[chosen].median, criterion, cut)) continue;
        const double offset = scale.level(samples[chosen].median) - levels[chosen];
        std::vector<double> steps = thinned(Ecdf(samples[chosen].steps()));
        if (offset != 0) {
            for (double& step : steps) step = scale.value(scale.level(step) - offset);
        }
        compared.emplace_back(steps);
    }
    criterion.repeatability = repeatability(compared, scale.better);
    criterion.sample = compared.empty()
                           ? std::vector{scale.value(center)}
                           : thinned(compared[choose_representative(compared, scale.better, alpha)]);
}

}  // namespace

Scale choose_scale(const Criterion& blank, std::span<const Sample> samples) {
    constexpr double largest_counter = 20;  // counts above it vary like any other quantity
    const auto share = [&](auto predicate) {
        return static_cast<double>(std::ranges::count_if(samples, predicate, &Sample::median)) /
               size_of(samples);
    };
    Scale scale{.better = blank.scale.better};
    if (blank.unit != "count" && share([](double value) { return value <= 0; }) == 0) return scale;
    const bool signed_values = share([](double value) { return value < 0; }) > 0.02;
    // Whole numbers that run up from 0 through 1 are counts, whatever their unit is called.
    const bool counts = blank.unit == "count" || (share([](double value) { return value == 1; }) > 0 &&
                                                  resolution_of(medians_of(samples), 1) == 1);
    const double counter_below = counts ? largest_counter : 0;
    if (scale.better == Better::lower && !signed_values &&
        share([&](double value) { return value <= counter_below; }) >= 0.5) {
        scale.kind = Scale::Kind::counter;
    } else if (signed_values || share([](double value) { return value <= 0; }) >= 0.5) {
        const Ecdf values(medians_of(samples));
        const double magnitude =
            std::max(std::abs(values.median()), values.quantile(0.75) - values.quantile(0.25));
        scale = {Scale::Kind::linear, scale.better,
                 magnitude > 0 && std::isfinite(magnitude) ? magnitude : 1};
    }
    return scale;
}

bool differ_by_rounding(const Criterion& names, double a, double b) {
    const bool is_measured = is_time_unit(names.unit) || is_rate_unit(names.unit) ||
                             (names.unit.empty() && names.scale.better == Better::lower);
    const double step = resolution_of(std::array{a, b});
    // From 1 to 2 is twice the time, which is gross whatever the rounding.
    return is_measured && std::min(a, b) > 1.5 * step && std::abs(a - b) < 1.5 * step;
}

double count_of(std::span<const double> steps) {
    return std::ranges::max(steps);
}

double offset_at(const Criterion& criterion, const FleetIndex& fleet, std::uint32_t place) {
    const auto found = criterion.offsets.find(fleet.place_name(place));
    return found == criterion.offsets.end() ? 0 : found->second;
}

std::vector<double> offsets_of(const Criterion& criterion, const FleetIndex& fleet,
                               std::span<const Sample> samples) {
    std::vector<double> offsets(samples.size());
    std::unordered_map<std::uint32_t, double> by_place;
    for (std::size_t i = 0; !criterion.offsets.empty() && i < samples.size(); ++i) {
        const auto [known, added] = by_place.try_emplace(samples[i].place);
        if (added) known->second = offset_at(criterion, fleet, samples[i].place);
        offsets[i] = known->second;
    }
    return offsets;
}

void sibling_references(std::span<const double> levels, std::span<double> references, double center,
                        double max_lead) {
    const auto capped = [&](double level) { return level > center + max_lead ? center : level; };
    std::ranges::transform(levels, references.begin(), capped);
    sort_levels(references);
    const std::size_t middle = (levels.size() - 2) / 2;
    const double lower = references[middle];
    const double upper = references[middle + 1];
    for (std::size_t i = 0; i < levels.size(); ++i)
        references[i] = capped(levels[i]) <= lower ? upper : lower;
}

double independence(std::size_t nodes, std::size_t devices) {
    return nodes == 1 ? 1 : std::min(1.0, 2 * static_cast<double>(nodes) / static_cast<double>(devices));
}

Criterion fit_criterion(const FleetIndex& fleet, const FleetIndex::MetricGroup& column,
                        std::span<const Sample> samples) {
    const Threshold& cut = fleet.cut(column);
    Criterion criterion = column.blank;
    criterion.scale = choose_scale(column.blank, samples);
    criterion.devices = samples.size();
    for_each_node(samples, [&](auto, auto) { ++criterion.nodes; });
    if (criterion.scale.kind == Scale::Kind::counter) {
        fit_counter(samples, criterion);
        return criterion;
    }

    const std::vector<double> medians = medians_of(samples);
    std::vector<double> levels = medians;
    for (double& level : levels) level = criterion.scale.level(level);
    criterion.offsets = fit_offsets(fleet, samples, levels, criterion.nodes);
    const std::vector<double> offsets = offsets_of(criterion, fleet, samples);
    for (std::size_t i = 0; i < levels.size(); ++i) levels[i] -= offsets[i];

    std::vector<double> sorted = levels;
    const double weight = independence(criterion.nodes, criterion.devices);
    const Population population = fit_population(sorted, cut, weight);
    criterion.level = population.healthy;
    criterion.slower = population.slower;
    criterion.siblings = fit_siblings(samples, levels, cut);
    if (const double rounding = rounding_spread(medians, criterion); rounding > 0) {
        criterion.level.spread = std::max(criterion.level.spread, rounding);
        criterion.siblings.spread = std::max(criterion.siblings.spread, rounding);
        if (criterion.level.center - criterion.slower.center <= cut.tolerance(criterion.level))
            criterion.slower = {};
    }
    fit_shapes(samples, cut, criterion);
    describe(samples, levels, cut, fleet.settings().alpha, criterion);
    criterion.slow_share = fit_slow_share(samples, cut, criterion);
    return criterion;
}

}  // namespace fleetvet::validator
