#include "validator/model/device_series.hpp"

#include <algorithm>

namespace fleetvet::validator {
namespace {

void assign_days(std::vector<DeviceSeries::Point>& points) {
    constexpr double one_millisecond = 1 / 86400e3;
    double next = 1;
    for (auto point = points.rbegin(); point != points.rend(); ++point) {
        const Time time = point->snapshot->time;
        const double day =
            std::chrono::duration<double, std::chrono::days::period>(time.time_since_epoch()).count();
        const bool last = point == points.rbegin();
        next = point->day = time == unknown_time ? next - 1
                            : last               ? day
                                                 : std::min(day, next - one_millisecond);
    }
}

}  // namespace

std::vector<DeviceSeries> series_of_devices(const FleetIndex& fleet, std::uint32_t node,
                                            std::span<const Snapshot> past,
                                            std::span<const MetricState> states) {
    if (past.empty()) return {};
    std::vector<DeviceSeries> all_series;
    std::vector<std::uint32_t> series_of_line(fleet.line_count(), FleetIndex::none);
    fleet.for_each_current(
        fleet.nodes()[node], [&](const Snapshot& snapshot, std::uint32_t index, const FleetIndex::Key& key) {
            if (!fleet.columns()[key.column].is_judged()) return;
            series_of_line[key.line] = static_cast<std::uint32_t>(all_series.size());
            all_series.push_back({key.column, {&snapshot, index, node, key.place, snapshot.medians[index]}});
            all_series.back().points.reserve(std::min<std::size_t>(past.size() + 1, 32));
        });
    std::vector<FleetIndex::Key> buffer;
    for (const Snapshot& snapshot : past) {
        const std::span<const FleetIndex::Key> keys = fleet.keys(snapshot, buffer);
        for (std::uint32_t index = 0; index < keys.size(); ++index) {
            if (keys[index].line == FleetIndex::none || series_of_line[keys[index].line] == FleetIndex::none)
                continue;
            DeviceSeries& device_series = all_series[series_of_line[keys[index].line]];
            const Snapshot& latest = *device_series.latest.snapshot;
            if (keys[index].column != device_series.column || !snapshot.precedes(latest)) continue;
            if (!snapshot.parts.empty() && !latest.parts.empty()) {
                const std::string_view then = snapshot.part(snapshot.series(index).device);
                const std::string_view now = latest.part(snapshot.series(index).device);
                if (!then.empty() && !now.empty() && then != now) {
                    device_series.points.clear();  // with them go results that name no part
                    continue;
                }
            }
            const Scale& scale = states[device_series.column].scale;
            const double median = snapshot.medians[index];
            // A 0 has no logarithm, and would swamp any baseline. It only confirms a rate that is still 0.
            const bool confirms_zero = scale.better == Better::higher && device_series.latest.median <= 0;
            if (median <= 0 && scale.kind == Scale::Kind::ratio && !confirms_zero) continue;
            const double level = scale.level(median);
            if (level > states[device_series.column].too_good) continue;
            // Filled in place: a copy would stall on its own fresh stores, a few million times.
            DeviceSeries::Point& point = device_series.points.emplace_back();
            point.level = level;
            point.snapshot = &snapshot;
            point.index = index;
        }
    }
    std::erase_if(all_series, [](const DeviceSeries& device_series) { return device_series.points.empty(); });
    for (DeviceSeries& device_series : all_series) {
        device_series.points.push_back({0,
                                        states[device_series.column].scale.level(device_series.latest.median),
                                        device_series.latest.snapshot, device_series.latest.index});
        assign_days(device_series.points);
    }
    return all_series;
}

}  // namespace fleetvet::validator
