#include "validator/analysis/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/base/parallel.hpp"
#include "core/results/part_ids.hpp"
#include "core/stats/distributions.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/analysis/nightly_values.hpp"

namespace fleetvet::validator {
namespace {

/// The places that have held more than one part.
std::set<std::string> replaced_devices(std::span<const std::vector<Snapshot>> sides) {
    std::map<std::pair<std::string_view, bool>, std::string_view> parts;  // by place and kind of id
    std::set<std::string> replaced;
    for (const std::vector<Snapshot>& side : sides) {
        for (const Snapshot& snapshot : side) {
            for (const auto& [device, part] : snapshot.parts) {
                if (parts.try_emplace({device, is_uuid(part)}, part).first->second != part)
                    replaced.insert(device);
            }
        }
    }
    return replaced;
}

double mean_magnitude(std::span<const double> values) {
    double mean = 0;
    for (const double value : values) mean += std::abs(value) / static_cast<double>(values.size());
    return mean;
}

/// By benchmark.
std::map<std::string_view, bool> failures_in(const std::vector<Snapshot>& snapshots) {
    std::set<const Layout*> seen;
    std::map<std::string_view, bool> fails;
    for (const Snapshot& snapshot : snapshots) {
        if (!seen.insert(snapshot.layout.get()).second) continue;
        auto benchmark = fails.end();
        for (const auto& series : *snapshot.layout) {
            if (benchmark == fails.end() || benchmark->first != series->benchmark)
                benchmark = fails.try_emplace(series->benchmark).first;
            if (is_failure(series->outcome)) benchmark->second = true;
        }
    }
    return fails;
}

/// By benchmark, how many devices its latest run that measured anything has a record of, with any outcome.
std::map<std::string_view, std::size_t> latest_device_counts(const std::vector<Snapshot>& snapshots) {
    std::set<const Layout*> seen;
    std::map<std::string_view, std::size_t> counts;
    for (const Snapshot& snapshot : std::views::reverse(snapshots)) {
        if (!seen.insert(snapshot.layout.get()).second) continue;
        std::map<std::string_view, std::set<std::string_view>> devices;
        std::set<std::string_view> measured;
        for (const auto& series : *snapshot.layout) {
            if (!series->device.empty()) devices[series->benchmark].insert(series->device);
            if (series->outcome == Outcome::ok) measured.insert(series->benchmark);
        }
        for (const std::string_view benchmark : measured)
            counts.try_emplace(benchmark, devices[benchmark].size());
    }
    return counts;
}

Scale scale_of(const std::array<std::vector<double>, 2>& values, const std::vector<UnitHistory>& nights) {
    const auto is_positive = [](const UnitHistory& node) {
        return std::ranges::all_of(node, [](const Observation& one) { return one.value > 0; });
    };
    if (std::ranges::min(values[0]) > 0 && std::ranges::min(values[1]) > 0 &&
        std::ranges::all_of(nights, is_positive))
        return {};
    const double magnitude = std::max(mean_magnitude(values[0]), mean_magnitude(values[1]));
    return {.kind = Scale::Kind::linear, .magnitude = magnitude > 0 ? magnitude : 1};
}

std::optional<ControlledDifference> against_controls(std::vector<UnitHistory> nights, const Scale& scale) {
    for (UnitHistory& node : nights) {
        for (Observation& one : node) one.value = scale.level(one.value);
    }
    return difference_in_differences(nights);
}

void mark_clear(std::vector<MetricComparison>& metrics) {
    constexpr double chance = 0.05;
    std::vector<MetricComparison*> tested;
    for (MetricComparison& one : metrics) {
        if (one.change.uncertainty) tested.push_back(&one);
    }
    std::ranges::sort(tested, {},
                      [](const MetricComparison* one) { return one->change.uncertainty->p_value; });
    for (std::size_t i = 0; i < tested.size(); ++i) {
        if (tested[i]->change.uncertainty->p_value * static_cast<double>(tested.size() - i) > chance) break;
        tested[i]->clear = true;
    }
}

}  // namespace

std::optional<double> MetricComparison::deviation() const {
    if (name.better == Better::unknown) return std::nullopt;
    return name.better == Better::lower ? 0 - change.estimate : change.estimate;
}

std::array<double, 2> MetricComparison::losses(double tail) const {
    if (!of_levels.uncertainty) return {-HUGE_VAL, HUGE_VAL};
    const double reach =
        of_levels.uncertainty->standard_error * student_upper_quantile(tail, of_levels.uncertainty->dof);
    const double low = scale.deviation(of_levels.estimate - reach, 0);
    const double high = scale.deviation(of_levels.estimate + reach, 0);
    return name.better == Better::lower ? std::array{low, high} : std::array{-high, -low};
}

void ComparisonBuilder::count_failures(const Failures& fails) {
    for (std::size_t side = 0; side < 2; ++side) {
        for (const auto& [benchmark, failing] : fails[side]) {
            FailureContrast& counts = failures_[std::string(benchmark)];
            counts.benchmark = benchmark;
            ++counts.nodes[side];
            if (!failing) continue;
            ++counts.failing[side];
            if (side == 1 && fails[0].contains(benchmark) && fails[0].at(benchmark)) ++counts.failing_on_both;
        }
    }
}

void ComparisonBuilder::add_node(const Sides& sides) {
    const Failures fails{failures_in(sides[0]), failures_in(sides[1])};
    count_failures(fails);
    for (const Snapshot& snapshot : sides[1]) second_cohorts_.insert(snapshot.cohort);
    std::vector<std::uint32_t> own_lines;
    for (std::size_t side = 0; side < 2; ++side) {
        if (!sides[side].empty()) ++nodes_[side];
        for (const Snapshot& snapshot : sides[side]) {
            const std::span<const std::uint32_t> lines = lines_.lines_of(snapshot);
            results_.resize(lines_.lines().size());
            for (std::size_t i = 0; i < lines.size(); ++i) {
                if (lines[i] == MetricLines::none) continue;
                Values& results = results_[lines[i]];
                if (results[0].empty() && results[1].empty()) own_lines.push_back(lines[i]);
                results[side].push_back(snapshot.medians[i]);
            }
        }
    }
    columns_.resize(lines_.metrics().size());
    const std::set<std::string> replaced = replaced_devices(sides);
    const auto metric_of = [&](std::uint32_t line) { return lines_.lines()[line].metric; };
    std::ranges::stable_sort(own_lines, {}, metric_of);
    const std::array device_counts{latest_device_counts(sides[0]), latest_device_counts(sides[1])};
    Column devices;
    std::array<std::set<std::string_view>, 2> names;  // of the devices; their peers change from run to run
    const auto pass_on = [](std::vector<double>& of_devices, std::vector<double>& of_nodes) {
        if (!of_devices.empty()) of_nodes.push_back(moments_of(of_devices).mean);
        of_devices.clear();
    };
    for (std::size_t i = 0; i < own_lines.size(); ++i) {
        Values& results = results_[own_lines[i]];
        const bool paired = !results[0].empty() && !results[1].empty() &&
                            !replaced.contains(lines_.lines()[own_lines[i]].series->device);
        const std::uint32_t metric = metric_of(own_lines[i]);
        const bool ends_metric = i + 1 == own_lines.size() || metric_of(own_lines[i + 1]) != metric;
        for (std::size_t side = 0; side < 2; ++side) {
            if (!results[side].empty()) {
                devices.all[side].push_back(median_of(results[side]));
                names[side].insert(lines_.lines()[own_lines[i]].series->device);
            }
            if (paired) devices.pairs[side].push_back(devices.all[side].back());
            results[side].clear();
            if (!ends_metric) continue;
            pass_on(devices.all[side], columns_[metric].all[side]);
            pass_on(devices.pairs[side], columns_[metric].pairs[side]);
        }
        if (!ends_metric) continue;
        const std::string_view benchmark = lines_.metrics()[metric].benchmark;
        const auto count_on = [&](std::size_t side) {
            const auto count = device_counts.at(side).find(benchmark);
            return count == device_counts.at(side).end() ? 0 : count->second;
        };
        if ((names[1].size() < names[0].size() || count_on(1) < count_on(0)) && fails[1].contains(benchmark))
            ++columns_[metric].nodes_missing;
        names = {};
    }
}

void ComparisonBuilder::add_nights(const std::vector<Snapshot>& snapshots, const Rollout& rollout,
                                   const std::function<Observation(const Snapshot&)>& label) {
    std::map<std::uint32_t, UnitHistory> by_line;
    for (const Snapshot& snapshot : snapshots) {
        const std::span<const std::uint32_t> lines = lines_.lines_of(snapshot);
        const Observation labelled = label(snapshot);
        std::optional<std::uint32_t> night;
        for (std::size_t i = 0; i < lines.size(); ++i) {
            const std::string& benchmark = snapshot.series(i).benchmark;
            if (i == 0 || benchmark != snapshot.series(i - 1).benchmark)
                night = rollout.night_of(snapshot.cohort, benchmark, snapshot.time);
            if (night && lines[i] != MetricLines::none)
                by_line[lines[i]].push_back({snapshot.medians[i], *night, labelled.treatment, labelled.side});
        }
    }
    const std::set<std::string> replaced = replaced_devices({&snapshots, 1});
    std::map<std::uint32_t, std::vector<UnitHistory>> by_metric;
    for (auto& [number, results] : by_line) {
        const MetricLines::Line& line = lines_.lines()[number];
        if (!replaced.contains(line.series->device)) by_metric[line.metric].push_back(std::move(results));
    }
    columns_.resize(lines_.metrics().size());
    for (auto& [metric, devices] : by_metric)
        columns_[metric].nights.push_back(nightly_values(std::move(devices)));
}

MetricComparison ComparisonBuilder::contrast(std::size_t metric) const {
    const Column& column = columns_[metric];
    MetricComparison contrast{.name = lines_.metrics()[metric], .nodes_missing = column.nodes_missing};
    // Pairing cancels the differences between nodes, but is not worth losing most of them for.
    const std::size_t fewest = std::min(column.all[0].size(), column.all[1].size());
    const std::size_t pairs = column.pairs[0].size();
    contrast.paired = pairs == fewest || (pairs >= 2 && 2 * pairs >= fewest);
    Values levels = contrast.paired ? column.pairs : column.all;

    const Scale scale = contrast.scale = scale_of(levels, column.nights);
    for (std::vector<double>& side : levels) {
        for (double& value : side) value = scale.level(value);
    }
    std::optional<ControlledDifference> controlled = against_controls(column.nights, scale);
    // One node that changed has no interval, where the nodes that were only on one side may give one.
    if (controlled && !controlled->difference.uncertainty && !contrast.paired) controlled.reset();
    if (controlled) {
        levels = std::move(controlled->levels);
        contrast.paired = true;
        contrast.controls = controlled->controls;
        contrast.controls_change = scale.deviation(controlled->controls_change, 0);
        contrast.of_levels = controlled->difference;
    } else {
        contrast.of_levels =
            (contrast.paired ? paired_difference : unpaired_difference)(levels[0], levels[1]);
    }
    for (std::size_t side = 0; side < 2; ++side) {
        const double shared = controlled && side == 1 ? controlled->controls_change : 0;
        contrast.nodes[side] = levels[side].size();
        contrast.means[side] = scale.value(moments_of(levels[side]).mean + shared);
    }
    for (std::size_t i = 0; contrast.paired && i < levels[0].size(); ++i) {
        const double moved = scale.deviation(levels[1][i], levels[0][i]);
        if (moved != 0 && std::abs(moved) >= min_deviation_)
            ++(moved < 0 ? contrast.nodes_down : contrast.nodes_up);
    }
    Difference& change = contrast.change = contrast.of_levels;
    change.estimate = scale.deviation(change.estimate, 0);
    if (change.uncertainty) {
        change.uncertainty->low = scale.deviation(change.uncertainty->low, 0);
        change.uncertainty->high = scale.deviation(change.uncertainty->high, 0);
    }
    return contrast;
}

Comparison ComparisonBuilder::finish(const Rollout* rollout) const {
    Comparison comparison{
        .nodes = nodes_, .second_cohorts = second_cohorts_, .of_versions = rollout != nullptr};
    std::vector<std::size_t> shared;
    for (std::size_t metric = 0; metric < columns_.size(); ++metric) {
        const Values& all = columns_[metric].all;
        if (all[0].empty() && all[1].empty()) continue;  // only controls have it
        if (all[0].empty() || all[1].empty()) {
            comparison.alone[all[0].empty() ? 1 : 0].push_back(lines_.metrics()[metric]);
        } else {
            shared.push_back(metric);
        }
    }
    comparison.metrics.resize(shared.size());
    parallel_for(shared.size(), [&](std::size_t i) { comparison.metrics[i] = contrast(shared[i]); });
    mark_clear(comparison.metrics);
    std::ranges::stable_sort(comparison.metrics, std::greater{},
                             [](const MetricComparison& one) { return std::abs(one.change.estimate); });
    for (const auto& entry : failures_) {
        if (entry.second.failing[0] + entry.second.failing[1] == 0) continue;
        comparison.failures.push_back(entry.second);
        if (rollout != nullptr)
            comparison.failures.back().controls = rollout->failures_of_controls(entry.first);
    }
    return comparison;
}

}  // namespace fleetvet::validator
