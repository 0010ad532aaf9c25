#include "health/telemetry/window.hpp"

#include <algorithm>

#include "health/telemetry/signals.hpp"

namespace fleetvet::health {

std::span<const Point> DeviceWindow::operator[](std::string_view signal) const {
    const auto found = signals.find(signal);
    return found == signals.end() ? std::span<const Point>() : found->second;
}

TelemetryRecord DeviceWindow::record(std::string metric, double value, std::string unit, Time seen) const {
    return {.record = {.metric = std::move(metric),
                       .device = name,
                       .unit = std::move(unit),
                       .values = {value},
                       .device_id = part},
            .seen = seen};
}

NodeWindow::NodeWindow(const NodeTelemetry& telemetry, Time until) {
    std::vector<std::pair<const TimeSeries*, std::span<const Point>>> known;
    for (const TimeSeries& series : telemetry.series) {
        const auto points =
            std::span(series.points).first(series.points.size() - points_after(series.points, until).size());
        if (!points.empty() && find_signal(series.signal) != nullptr) known.emplace_back(&series, points);
    }
    std::ranges::stable_sort(known, std::greater{}, [](const auto& one) { return one.second.back().time; });
    for (const auto& [series, points] : known) {
        DeviceWindow& device = devices[series->device];
        if (device.part.empty()) device.part = series->part;
        if (!series->part.empty() && series->part != device.part) continue;
        device.name = series->device;
        if (device.model.empty()) device.model = series->model;
        device.is_gpu = device.is_gpu || find_signal(series->signal)->of == Signal::Of::gpu;
        device.signals.try_emplace(series->signal, points);
        latest = std::max(latest, points.back().time);
    }
    const auto node = devices.find("");
    for (const Point& boot : node == devices.end() ? std::span<const Point>() : node->second["boot_time"]) {
        const Time time{std::chrono::seconds{static_cast<std::int64_t>(std::clamp(boot.value, 0.0, 1e10))}};
        // The kernel's boot time moves a little as the clock is set.
        if (boots.empty() || time - boots.back() > std::chrono::minutes{1}) boots.push_back(time);
    }
}

bool NodeWindow::booted_between(Time from, Time to) const {
    return std::ranges::any_of(boots, [&](Time boot) { return boot > from && boot <= to; });
}

std::span<const Point> points_after(std::span<const Point> points, Time time) {
    return {std::ranges::upper_bound(points, time, {}, &Point::time), points.end()};
}

void warn_of(TelemetryRecord& reduced, FaultKind fault, Action action, std::string detail,
             std::vector<std::string> retest_with) {
    reduced.record.fault = fault;
    reduced.record.action = action;
    reduced.record.detail = std::move(detail);
    reduced.retest_with = std::move(retest_with);
}

}  // namespace fleetvet::health
