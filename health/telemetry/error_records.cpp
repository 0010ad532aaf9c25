#include <fmt/core.h>

#include <algorithm>

#include "health/telemetry/reduction.hpp"
#include "health/telemetry/signals.hpp"

namespace fleetvet::health {
namespace {

constexpr std::chrono::hours errors_last{24};

/// Links train, and count errors, for so long after a boot or a pulled cable.
constexpr std::chrono::minutes link_settles{15};

constexpr double active_state = 4;

/// The total of a counter's rises, at each of its points. A reset adds nothing, nor does the way back from a
/// single false 0, nor what a boot brings.
std::vector<Point> growth_of(std::span<const Point> points, const NodeWindow& node, const Signal& signal) {
    std::vector<Point> growth;
    for (std::size_t i = 0; i < points.size(); ++i) {
        double rise = 0;
        if (i > 0 && (signal.of != Signal::Of::port ||
                      !node.booted_between(points[i - 1].time - link_settles, points[i].time))) {
            const bool is_back = i > 1 && points[i - 1].value == 0 && points[i].value >= points[i - 2].value;
            const double over =
                std::chrono::duration<double>(points[i].time - points[i - 1].time) / signal.per;
            rise =
                std::max(0.0, points[i].value - points[is_back ? i - 2 : i - 1].value) / std::max(1.0, over);
        }
        growth.push_back({points[i].time, (i == 0 ? 0 : growth.back().value) + rise});
    }
    return growth;
}

void add_growth(const DeviceWindow& device, const Signal& signal, const NodeWindow& node,
                std::vector<TelemetryRecord>& records) {
    const std::vector<Point> growth =
        growth_of(points_after(device[signal.name], node.latest - errors_last), node, signal);
    if (growth.size() < 2) return;
    TelemetryRecord& reduced = records.emplace_back(device.record(signal.name, 0, "", node.latest));
    double& most = reduced.record.values[0];
    for (std::size_t first = 0, last = 1; last < growth.size(); ++last) {
        while (first + 1 < last && growth[last].time - growth[first].time > signal.per) ++first;
        const double count = growth[last].value - growth[first].value;
        most = std::max(most, count);
        if (count < signal.warn || growth[last].value == growth[last - 1].value) continue;
        if (reduced.since == unknown_time) reduced.since = growth[last].time;
        reduced.seen = growth[last].time;
    }
    if (most < signal.warn) return;
    warn_of(reduced, signal.fault, signal.action,
            fmt::format("it had {:.0f} {} within {}; that is suspect from {:.0f}", most, signal.means,
                        format_duration(signal.per), signal.warn),
            signal.retest);
}

/// `good` is the value that it has had, and should have.
void add_fall(const DeviceWindow& port, const char* signal, double good, const std::string& what,
              const NodeWindow& node, std::vector<TelemetryRecord>& records) {
    const std::span<const Point> points = points_after(port[signal], node.latest - telemetry_window);
    const auto last_good = std::ranges::find(points.rbegin(), points.rend(), good, &Point::value);
    if (last_good == points.rend()) return;
    const Point& now = points.back();
    TelemetryRecord& reduced = records.emplace_back(port.record(signal, now.value, "", now.time));
    if (last_good == points.rbegin()) return;
    reduced.since = std::prev(last_good)->time;
    if (now.time - reduced.since < link_settles || node.booted_between(now.time - link_settles, now.time))
        return;
    warn_of(reduced, FaultKind::link, Action::check_cable,
            fmt::format("{} since {}", what, format_time(reduced.since)), {"rdma"});
}

void add_link(const DeviceWindow& port, const NodeWindow& node, std::vector<TelemetryRecord>& records) {
    add_fall(port, "link_state", active_state, "its link has been down", node, records);
    const std::span<const Point> rates = points_after(port["link_rate"], node.latest - telemetry_window);
    // A port that is down shows any rate.
    if (rates.empty() || port["link_state"].empty() || port["link_state"].back().value != active_state)
        return;
    const double best = std::ranges::max(rates, {}, &Point::value).value;
    add_fall(port, "link_rate", best,
             fmt::format("its link has run at {:g} Gb/s, down from {:g},", rates.back().value, best), node,
             records);
}

}  // namespace

void add_error_records(const NodeWindow& node, std::vector<TelemetryRecord>& records) {
    for (const auto& [name, device] : node.devices) {
        const std::span<const Point> states = device["link_state"];
        const bool is_unused =
            !states.empty() && std::ranges::count(states, active_state, &Point::value) == 0;
        if (is_unused) continue;
        add_link(device, node, records);
        for (const auto& entry : device.signals) {
            if (const Signal& signal = *find_signal(entry.first); signal.warn > 0)
                add_growth(device, signal, node, records);
        }
    }
}

}  // namespace fleetvet::health
