#include "report/html/telemetry_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/html/page_json.hpp"

namespace fleetvet::report {
namespace {

using namespace std::chrono_literals;
using PlotKind = SignalPlot::Kind;

struct PlotDetail {
    std::int64_t stretches;  ///< Of time, each of which keeps a point or two.
    std::size_t siblings;
};

constexpr std::array<PlotDetail, 4> plot_details{{{144, 15}, {72, 7}, {36, 3}, {18, 1}}};

/// A longer pause breaks the line. The store keeps a counter or a state only twice an hour.
Duration longest_pause(std::span<const Point> points, PlotKind kind) {
    std::vector<Duration> steps;
    for (std::size_t i = 1; i < points.size(); ++i) steps.push_back(points[i].time - points[i - 1].time);
    std::ranges::sort(steps);
    return std::max<Duration>(kind == PlotKind::gauge ? 15min : 45min,
                              steps.empty() ? Duration{} : steps[steps.size() / 2] * 5 / 2);
}

/// A gauge keeps its mean. Any other keeps its first change, or else its first point.
Point point_for(std::span<const Point> stretch, const Point& before, PlotKind kind) {
    if (kind != PlotKind::gauge) {
        const auto change =
            std::ranges::find_if(stretch, [&](const Point& one) { return one.value != before.value; });
        return change == stretch.end() ? stretch.front() : *change;
    }
    double sum = 0;
    for (const Point& point : stretch) sum += point.value;
    return {stretch.front().time + (stretch.back().time - stretch.front().time) / 2,
            std::round(10 * sum / static_cast<double>(stretch.size())) / 10};
}

/// Both ends stay as they are.
std::vector<Point> thinned_run(std::span<const Point> run, Duration stretch, PlotKind kind) {
    std::vector<Point> kept{run.front()};
    if (run.size() == 1) return kept;
    for (auto first = run.begin() + 1; first + 1 < run.end();) {
        const Time end = first->time + stretch - first->time.time_since_epoch() % stretch;
        const auto last = std::ranges::lower_bound(first, run.end() - 1, end, {}, &Point::time);
        const Point point = point_for({first, last}, kept.back(), kind);
        if (kind != PlotKind::state || point.value != kept.back().value) kept.push_back(point);
        first = last;
    }
    kept.push_back(run.back());
    return kept;
}

JsonText line_json(const SignalPlot::Line& line, PlotKind kind, Time start, Duration stretch) {
    const auto points =
        std::span(std::ranges::lower_bound(line.points, start, {}, &Point::time), line.points.end());
    const Duration pause = std::max(longest_pause(points, kind), stretch);
    std::vector<std::string> runs;
    for (std::size_t first = 0, last = 1; first < points.size(); ++last) {
        if (last < points.size() && points[last].time - points[last - 1].time <= pause) continue;
        std::vector<std::string> numbers;
        for (const Point& point : thinned_run(points.subspan(first, last - first), stretch, kind)) {
            numbers.push_back(std::to_string((point.time - start) / 1min));
            numbers.push_back(short_number(point.value - (kind == PlotKind::counter ? points[0].value : 0)));
        }
        runs.push_back(json_array(numbers));
        first = last;
    }
    return JsonText().add("device", shown(line.device)).add_json("runs", json_array(runs));
}

std::string plot_json(const SignalPlot& plot, Time start, const PlotDetail& detail) {
    const Duration stretch = std::max<Duration>((plot.end - start) / detail.stretches, 1min);
    std::vector<JsonText> lines;
    for (const SignalPlot::Line& line : plot.lines) {
        if (lines.size() <= detail.siblings) lines.push_back(line_json(line, plot.kind, start, stretch));
    }
    constexpr std::array kinds{"gauge", "counter", "state"};
    JsonText json;
    json.add("means", shown(plot.means)).add("kind", kinds.at(static_cast<std::size_t>(plot.kind)));
    json.add("start", unix_seconds(start)).add("end", unix_seconds(plot.end));
    const std::vector<Point>& own = plot.lines[0].points;
    if (plot.end - own.back().time > longest_pause(own, plot.kind))
        json.add("silent", unix_seconds(own.back().time));
    return json.add("siblings", plot.lines.size() - 1).add("lines", lines).text();
}

}  // namespace

std::string plots_json(std::span<const SignalPlot> plots, std::size_t max_bytes) {
    Time start = Time::max();
    for (const SignalPlot& plot : plots) start = std::min(start, plot.lines[0].points[0].time);
    std::string json;
    for (const PlotDetail& detail : plot_details) {
        std::vector<std::string> items;
        for (const SignalPlot& plot : plots) items.push_back(plot_json(plot, start, detail));
        json = json_array(items);
        if (json.size() <= max_bytes) break;
    }
    return json;
}

}  // namespace fleetvet::report
