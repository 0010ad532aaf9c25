#include "report/text/planning/statistics_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "report/text/comparison_text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::vector<std::string> metric_row(const validator::MetricStatistics& one) {
    std::vector<std::string> row{
        one.name.benchmark + '/' + one.name.metric, one.name.unit, std::to_string(one.devices),
        validator::format_value(one.mean),
        one.mean == 0 ? "-" : validator::format_percent(one.standard_deviation / one.mean)};
    for (const int percent : {0, 5, 50, 95, 100})
        row.push_back(validator::format_value(one.percentile(percent)));
    row.push_back(one.standard_deviation == 0 ? "" : one.worst_node + ' ' + one.worst_device);
    return row;
}

std::optional<Duration> time_for_each(const BenchmarkYield& yield, std::size_t count) {
    if (yield.runs == 0 || count == 0) return std::nullopt;
    return yield.time / static_cast<Duration::rep>(count);
}

struct Costs {
    std::optional<Duration> a_run;
    std::optional<Duration> in_all;
    std::optional<Duration> a_defect;
};

Costs costs_of(const BenchmarkYield& yield, bool of_all_nodes) {
    if (!of_all_nodes) return {time_for_each(yield, yield.runs)};
    return {time_for_each(yield, yield.runs), time_for_each(yield, 1), time_for_each(yield, yield.defects)};
}

}  // namespace

std::string format_statistics(const FleetStatistics& statistics) {
    std::string text;
    const std::vector<validator::MetricStatistics>& metrics = statistics.metrics;
    for (auto one = metrics.begin(); one != metrics.end();) {
        const std::string& cohort = one->name.cohort;
        Rows rows{
            {"metric", "unit", "devices", "mean", "sd/mean", "min", "5%", "median", "95%", "max", "worst"}};
        for (; one != metrics.end() && one->name.cohort == cohort; ++one) rows.push_back(metric_row(*one));
        text += fmt::format("Each device's latest result in {}:\n{}\n",
                            printable(validator::cohort_phrase(cohort)), format_table(rows));
    }
    constexpr std::array outcomes{Outcome::ok,   Outcome::failed,      Outcome::timeout,
                                  Outcome::busy, Outcome::unsupported, Outcome::error};
    Rows rows{{"benchmark"}};
    for (const Outcome outcome : outcomes) rows[0].emplace_back(to_string(outcome));
    for (const auto& [benchmark, results] : statistics.benchmarks) {
        rows.push_back({benchmark});
        for (const Outcome outcome : outcomes)
            rows.back().push_back(std::to_string(results.contains(outcome) ? results.at(outcome) : 0));
    }
    return text + "All results:\n" + format_table(rows);
}

JsonText to_json(const FleetStatistics& statistics) {
    std::vector<JsonText> metrics;
    for (const validator::MetricStatistics& one : statistics.metrics) {
        JsonText& json = metrics.emplace_back(to_json(one.name));
        json.add("nodes", one.nodes)
            .add("devices", one.devices)
            .add("mean", one.mean)
            .add("sd", one.standard_deviation);
        for (const int percent : validator::MetricStatistics::percents) {
            json.add(percent == 0     ? "min"
                     : percent == 50  ? "median"
                     : percent == 100 ? "max"
                                      : fmt::format("p{}", percent),
                     one.percentile(percent));
        }
        json.add("worst_node", one.worst_node).add("worst_device", one.worst_device);
    }
    std::vector<JsonText> benchmarks;
    for (const auto& [benchmark, results] : statistics.benchmarks) {
        JsonText& json = benchmarks.emplace_back().add("benchmark", benchmark);
        for (const auto& [outcome, count] : results) json.add(to_string(outcome), count);
    }
    return JsonText().add("metrics", metrics).add("benchmarks", benchmarks);
}

std::string format_worth(const BenchmarkWorth& worth, bool everything) {
    constexpr std::size_t defects_in_summary = 20;
    const auto shown = [](std::optional<Duration> time) { return time ? format_duration(*time) : "-"; };
    Rows rows{{"benchmark", "defective now", "by it alone", "found by nights", "by it alone", "time a run",
               "node time", "time a defect"}};
    for (const auto& [nights, defective_now, sole_now] : worth.rows) {
        const Costs costs = costs_of(nights, worth.of_all_nodes);
        rows.push_back({nights.benchmark, std::to_string(defective_now), std::to_string(sole_now),
                        std::to_string(nights.defects), std::to_string(nights.sole_defects),
                        shown(costs.a_run), shown(costs.in_all), shown(costs.a_defect)});
    }
    std::string text = format_table(rows);
    if (std::ranges::all_of(worth.rows, [](const auto& row) { return row.nights.runs == 0; })) {
        text += "note: only `nightly` times the benchmarks, and it has not run in this period.\n";
    } else if (!worth.of_all_nodes) {
        text += "note: node time is kept for the whole fleet, so it is left out for some of its nodes.\n";
    }
    if (worth.defects.empty()) return text;
    const std::size_t count =
        everything ? worth.defects.size() : std::min(worth.defects.size(), defects_in_summary);
    rows = {{"day", "node", "found by", "finding"}};
    for (const FoundDefect& defect : std::span(worth.defects).last(count))
        rows.push_back({format_time(defect.time).substr(0, 10), defect.node, join(defect.found_by, ", "),
                        defect.message});
    text += '\n' + format_table(rows);
    if (count < worth.defects.size())
        text += fmt::format("and {} earlier (--all lists them)\n", worth.defects.size() - count);
    return text;
}

JsonText to_json(const BenchmarkWorth& worth) {
    const auto seconds = [](std::optional<Duration> time) {
        return time ? std::chrono::duration<double>(*time).count() : NAN;
    };
    std::vector<JsonText> benchmarks;
    for (const auto& [nights, defective_now, sole_now] : worth.rows) {
        const Costs costs = costs_of(nights, worth.of_all_nodes);
        JsonText& json = benchmarks.emplace_back().add("benchmark", nights.benchmark);
        json.add("defective_now", defective_now).add("sole_now", sole_now);
        json.add("defects", nights.defects).add("sole_defects", nights.sole_defects);
        json.add("runs", worth.of_all_nodes ? std::optional(nights.runs) : std::nullopt);
        json.add("seconds", seconds(costs.in_all)).add("seconds_per_run", seconds(costs.a_run));
        json.add("seconds_per_defect", seconds(costs.a_defect));
    }
    std::vector<JsonText> defects;
    for (const FoundDefect& defect : worth.defects) {
        JsonText& json = defects.emplace_back().add("node", defect.node).add("time", defect.time);
        json.add("found_by", defect.found_by).add("ran", defect.ran).add("message", defect.message);
    }
    return JsonText().add("benchmarks", benchmarks).add("defects", defects);
}

}  // namespace fleetvet::report
