#include "health/telemetry/thinning.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "health/telemetry/signals.hpp"

namespace fleetvet::health {
namespace {

void thin(std::vector<Point>& points, Signal::Kind kind) {
    const auto precedes = [](const Point& a, const Point& b) {
        return a.time != b.time ? a.time < b.time : a.value > b.value;
    };
    if (!std::ranges::is_sorted(points, precedes)) std::ranges::sort(points, precedes);
    points.erase(std::ranges::unique(points, {}, &Point::time).begin(), points.end());

    const Duration period = kind == Signal::Kind::gauge ? gauge_period : quiet_period;
    const auto is_event = [&](const Point& before, const Point& after) {
        return kind == Signal::Kind::state ? after.value != before.value
                                           : kind == Signal::Kind::counter && after.value < before.value;
    };
    std::vector<Point> kept;
    bool has_risen = false;
    for (std::size_t i = 0; i < points.size(); ++i) {
        const bool opens = i == 0 || points[i].time.time_since_epoch() / period !=
                                         points[i - 1].time.time_since_epoch() / period;
        const bool rises =
            !opens && !has_risen && kind == Signal::Kind::counter && points[i].value > points[i - 1].value;
        has_risen = !opens && (has_risen || rises);
        if (opens || rises || i + 1 == points.size() || is_event(points[i - 1], points[i]) ||
            is_event(points[i], points[i + 1]))
            kept.push_back(points[i]);
    }
    points = std::move(kept);
}

/// A series whose label has been dropped is of the part that was last named in its place.
void name_parts(std::vector<TimeSeries>& all) {
    std::map<std::string, std::pair<Time, std::string>> latest;
    for (const TimeSeries& one : all) {
        if (one.part.empty() || one.points.empty()) continue;
        latest[one.device] =
            std::max(latest[one.device], {std::ranges::max(one.points, {}, &Point::time).time, one.part});
    }
    for (TimeSeries& one : all) {
        if (one.part.empty()) one.part = latest[one.device].second;
    }
}

}  // namespace

void merge_telemetry(std::vector<TimeSeries>& into, std::vector<TimeSeries> more) {
    const auto key = [](const TimeSeries& one) { return std::tie(one.device, one.signal, one.part); };
    more.insert(more.begin(), std::move_iterator(into.begin()), std::move_iterator(into.end()));
    into.clear();
    name_parts(more);
    std::ranges::stable_sort(more, {}, key);
    for (TimeSeries& one : more) {
        if (one.points.empty()) continue;
        if (into.empty() || key(into.back()) != key(one)) {
            into.push_back(std::move(one));
            continue;
        }
        into.back().points.insert(into.back().points.end(), one.points.begin(), one.points.end());
        if (into.back().model.empty()) into.back().model = one.model;
    }
    for (TimeSeries& one : into) {
        const Signal* signal = find_signal(one.signal);
        thin(one.points, signal == nullptr ? Signal::Kind::gauge : signal->kind);
    }
}

}  // namespace fleetvet::health
