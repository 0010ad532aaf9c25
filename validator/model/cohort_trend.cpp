#include "validator/model/cohort_trend.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

constexpr std::size_t min_nodes = 3;

/// The index of the item that is nearest to `day`, which is `from` or later. `items` rise by day.
std::size_t advance_to(const auto& items, std::size_t from, double day) {
    while (from + 1 < items.size() && day - items[from].day >= items[from + 1].day - day) ++from;
    return from;
}

/// How many of so many results are the early ones.
std::size_t early_count(std::size_t results) {
    constexpr std::size_t min_early = 3;
    constexpr std::size_t max_early = 8;
    return std::min(std::clamp(results / 2, min_early, max_early), results - 1);
}

/// Every device speaks for each moment with its result nearest in time, so the reruns of a few slow
/// nodes never pass for the cohort. The moments are those of a device with a long past.
std::vector<CohortTrend::Moment> fit_moments(std::span<const DeviceSeries* const> all_series) {
    std::vector<const DeviceSeries*> by_length(all_series.begin(), all_series.end());
    std::ranges::stable_sort(by_length, {}, [](const DeviceSeries* device_series) {
        return std::pair(device_series->points.size(), device_series->points.back().day);
    });
    std::vector<CohortTrend::Moment> moments;
    for (const DeviceSeries::Point& point : by_length[by_length.size() * 3 / 4]->points)
        moments.push_back({point.day, 0, point.snapshot->time});

    std::vector<std::vector<double>> gains(moments.size());
    for (std::vector<double>& of_moment : gains) of_moment.reserve(all_series.size());
    for (const DeviceSeries* device_series : all_series) {
        const std::vector<DeviceSeries::Point>& points = device_series->points;
        // A part that came later knows nothing of the moments before.
        const std::size_t first = advance_to(moments, 0, points.front().day);
        for (std::size_t i = first, point = 0; i + 1 < moments.size(); ++i) {
            point = advance_to(points, point, moments[i].day);
            gains[i].push_back(points[point].level - points.back().level);
        }
    }
    for (std::size_t i = moments.size() - 1; i-- > 0;)
        moments[i].level = gains[i].size() >= min_nodes ? median_of(gains[i]) : moments[i + 1].level;
    return moments;
}

}  // namespace

std::vector<double> CohortTrend::own_levels(const DeviceSeries& device_series) const {
    std::vector<double> levels;
    levels.reserve(device_series.points.size());
    for (std::size_t moment = 0; const DeviceSeries::Point& point : device_series.points) {
        moment = advance_to(moments, moment, point.day);
        levels.push_back(point.level - (moments.empty() ? 0 : moments[moment].level));
    }
    return levels;
}

bool may_have_fallen(std::span<const double> levels, double depth) {
    const auto is_half_above = [&](std::size_t count) {
        const auto is_above = [&](double level) { return level - levels.back() > depth; };
        return 2 * static_cast<std::size_t>(std::ranges::count_if(levels.first(count), is_above)) >= count;
    };
    return is_half_above(early_count(levels.size())) || is_half_above(levels.size() - 1);
}

double variance_of_median(std::size_t results) {
    constexpr double inefficiency =
        1.4;  // pi / 2 for many normal results, and less for few or heavy-tailed ones
    return (results > 2 ? inefficiency : 1) / static_cast<double>(results);
}

Baseline baseline_of(std::span<const double> levels, std::size_t recent) {
    const std::span<const double> earlier = levels.first(levels.size() - recent);
    const std::size_t early = std::min(early_count(levels.size()), earlier.size());
    return {std::max(median_of(earlier.first(early)), median_of(earlier)), variance_of_median(early)};
}

CohortTrend fit_trend(std::span<const DeviceSeries* const> all_series, std::size_t panel_nodes) {
    const std::size_t nodes = count_nodes(all_series);
    return nodes >= min_nodes && 2 * nodes > panel_nodes ? CohortTrend{fit_moments(all_series)}
                                                         : CohortTrend{};
}

std::optional<Change> change_in(const CohortTrend& timeline, std::span<const DeviceSeries* const> all_series,
                                double noise, Time accepted_at, const Threshold& cut) {
    constexpr double recent_days = 7;
    const auto& moments = timeline.moments;
    if (moments.empty()) return std::nullopt;
    const double tolerance = cut.center_tolerance(noise, static_cast<double>(count_nodes(all_series)));
    const auto change_since = [&](std::size_t first, double sign) -> std::optional<Change> {
        if (first + 1 >= moments.size()) return std::nullopt;
        std::vector<double> levels;
        for (std::size_t i = first; i < moments.size(); ++i) levels.push_back(-sign * moments[i].level);
        const double moved = baseline_of(levels, 1).level;
        if (moved <= tolerance) return std::nullopt;
        std::size_t onset = moments.size() - 1;
        while (onset > first + 1 && levels[onset - 1 - first] < moved / 2) --onset;
        std::vector<const Snapshot*> before;
        for (const DeviceSeries* device_series : all_series)
            before.push_back(
                device_series->points[advance_to(device_series->points, 0, moments[onset - 1].day)].snapshot);
        const Time since = moments[onset].time;
        return Change{sign * moved, since == unknown_time ? std::nullopt : std::optional(since), 0,
                      usual_versions(before)};
    };
    std::size_t accepted = 0;
    if (accepted_at != unknown_time) {
        while (accepted + 1 < moments.size() && moments[accepted + 1].time <= accepted_at) ++accepted;
    }
    std::size_t recent = accepted;
    while (recent + 2 < moments.size() && moments[recent + 1].day < moments.back().day - recent_days)
        ++recent;
    const auto loss = change_since(accepted, -1);
    return loss ? loss : change_since(recent, 1);
}

Versions usual_versions(std::span<const Snapshot* const> snapshots) {
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> counts;
    for (const Snapshot* snapshot : snapshots) {
        for (const auto& [software, version] : snapshot->versions) ++counts[{software, version}];
    }
    Versions usual;
    for (const auto& [named, count] : counts) {
        if (2 * count > snapshots.size()) usual.emplace(named.first, named.second);
    }
    return usual;
}

}  // namespace fleetvet::validator
