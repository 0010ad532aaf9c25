#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/results/monitors.hpp"
#include "health/telemetry/reduction.hpp"
#include "health/telemetry/signals.hpp"
#include "health/telemetry/thinning.hpp"
#include "health/xid_table.hpp"

namespace fleetvet::health {
namespace {

using namespace std::chrono_literals;

constexpr Duration watched_xid_lasts = 24h;

/// A GPU is silent this long after its siblings' latest sample. If all are, it may be an exporter's restart.
constexpr Duration one_silent_after = 15min;
constexpr Duration all_silent_after = 1h;

/// The gauge that shows whether the GPU is there at all.
std::span<const Point> pulse_of(const DeviceWindow& gpu) {
    std::span<const Point> latest;
    for (const char* signal : {"temperature", "power", "sm_clock", "utilization"}) {
        const std::span<const Point> points = gpu[signal];
        if (latest.empty() || (!points.empty() && points.back().time > latest.back().time)) latest = points;
    }
    return latest;
}

/// The gauges of a GPU that has fallen off the bus freeze, so only a change shows that it answers.
bool answers_between(const DeviceWindow& gpu, Time from, Time to = Time::max()) {
    return std::ranges::any_of(std::array{"temperature", "power"}, [&](const char* signal) {
        const std::span<const Point> points = points_after(gpu[signal], from);
        const auto change = std::ranges::adjacent_find(points, std::not_equal_to{}, &Point::value);
        return change != points.end() && std::next(change)->time < to;
    });
}

/// An idle GPU's gauges may stand still for hours, so only those of one that claims to work are surely
/// frozen.
bool claims_to_work(const DeviceWindow& gpu) {
    const auto last = [&](const char* signal) {
        return gpu[signal].empty() ? NAN : gpu[signal].back().value;
    };
    return is_working(last("utilization"), last("power"));
}

bool has_frozen_at_work(const DeviceWindow& gpu, const NodeWindow& node) {
    const Time lately = node.latest - 1h;
    return claims_to_work(gpu) && points_after(pulse_of(gpu), lately).size() >= 3 &&
           !answers_between(gpu, lately);
}

/// Newer exporters give a sample of a state only while it is not 0.
bool omits_zeros(const NodeWindow& node, std::string_view signal) {
    return std::ranges::none_of(node.devices, [&](const auto& device) {
        return std::ranges::count(device.second[signal], 0.0, &Point::value) > 0;
    });
}

/// A state's points as the GPU bears them out. A 0 counts only once the GPU reports again. An exporter may
/// give no sample in place of a 0, so there is one wherever the GPU goes on without the state.
std::vector<Point> states_of(const DeviceWindow& gpu, std::string_view signal, const NodeWindow& node) {
    const std::span<const Point> points = gpu[signal];
    constexpr Duration gap = quiet_period + 15min;
    const std::span<const Point> pulse = pulse_of(gpu);
    // Gauges that have never moved cannot be told from frozen ones.
    const auto reports_again = [&](Time failing, Time cleared) {
        return pulse.empty() ||
               (pulse.back().time >= cleared &&
                (answers_between(gpu, failing - 1s) || node.booted_between(failing, cleared) ||
                 !answers_between(gpu, Time::min(), failing)));
    };
    std::vector<Point> states;
    if (answers_between(gpu, Time::min(), points.front().time) && omits_zeros(node, signal))
        states.push_back({pulse.front().time, 0});
    for (std::size_t i = 0; i < points.size(); ++i) {
        const auto& [time, value] = points[i];
        if (value != 0 || states.empty() || states.back().value == 0 ||
            reports_again(states.back().time, time))
            states.push_back(points[i]);
        const Time next = i + 1 < points.size() ? points[i + 1].time : Time::max();
        if (value != 0 && next - time > gap &&
            answers_between(gpu, node.booted_between(time, next) ? time : time + gap, next))
            states.push_back({time + 1s, 0});
    }
    return states;
}

struct StandingXid {
    int code = 0;
    XidTable::Entry entry;
    Time since = unknown_time;
    bool is_dated = true;  ///< False if the gauge held it from its first sample on.

    [[nodiscard]] bool fails() const { return entry.kind == XidClass::reset; }
    [[nodiscard]] bool is_fall() const { return entry.fault == FaultKind::lost; }
    [[nodiscard]] int gravity() const { return (fails() ? 1 : 0) + (is_fall() ? 1 : 0); }
};

StandingXid xid_at(const Point& point) {
    const auto code = static_cast<int>(std::clamp(point.value, 0.0, 1e6));
    const auto& known = shipped_xid_table().entries;
    const auto found = known.find(code);
    return {code, found != known.end() ? found->second : XidTable::Entry{.meaning = "not in the table"},
            point.time};
}

/// Whether an Xid that the gauge still holds is over, or was over before its first sample.
bool has_passed(const StandingXid& xid, const DeviceWindow& gpu, const NodeWindow& node) {
    if (xid.is_fall() && has_frozen_at_work(gpu, node)) return false;
    if (!xid.is_dated) {
        const std::span<const Point> pulse = pulse_of(gpu);
        const bool is_idle =
            !pulse.empty() && node.latest - pulse.back().time <= one_silent_after && !claims_to_work(gpu);
        return !xid.is_fall() || is_idle || answers_between(gpu, xid.since);
    }
    const Duration age = node.latest - xid.since;
    if (!xid.fails() && age > watched_xid_lasts) return true;
    const bool has_booted = !node.boots.empty() && node.boots.back() > xid.since;
    return (age > shipped_xid_table().expires_after && answers_between(gpu, xid.since + 1h)) ||
           (has_booted && answers_between(gpu, node.boots.back()));
}

/// The gauge holds the last Xid for days, so only a change is an event. A later Xid hides a graver one.
std::optional<StandingXid> standing_xid(const DeviceWindow& gpu, const NodeWindow& node) {
    const std::vector<Point> states = states_of(gpu, "xid", node);
    std::optional<StandingXid> standing;
    for (std::size_t i = 0; i < states.size(); ++i) {
        if (states[i].value == 0) standing.reset();
        if (states[i].value == 0 || (i > 0 && states[i].value == states[i - 1].value)) continue;
        StandingXid xid = xid_at(states[i]);
        xid.is_dated = i > 0;
        if (xid.entry.kind < XidClass::watch || has_passed(xid, gpu, node)) continue;
        if (!standing || xid.gravity() > standing->gravity()) standing = std::move(xid);
    }
    return standing;
}

void fail_with(TelemetryRecord& reduced) {
    reduced.record.outcome = Outcome::failed;
    reduced.record.values.clear();
}

/// Says whether the GPU has fallen off the bus.
bool add_xid(const DeviceWindow& gpu, const NodeWindow& node, std::vector<TelemetryRecord>& records) {
    if (gpu["xid"].empty()) return false;
    const std::optional<StandingXid> xid = standing_xid(gpu, node);
    TelemetryRecord& reduced = records.emplace_back(gpu.record("xid", xid ? xid->code : 0, "", node.latest));
    if (!xid) return false;
    reduced.since = xid->since;
    // That the gauge still holds it is no news, unless the GPU is still gone.
    if (answers_between(gpu, xid->since) && !has_frozen_at_work(gpu, node)) reduced.seen = xid->since;
    warn_of(reduced, xid->entry.fault, xid->fails() ? xid->entry.action : Action::run_diagnostics,
            fmt::format("Xid {} ({}) {} {}", xid->code, xid->entry.meaning, xid->is_dated ? "at" : "by",
                        format_time(xid->since)),
            {!xid->fails()    ? "gpu-gemm"
             : xid->is_fall() ? gpu_health_monitor
                              : xid_monitor});
    if (xid->fails()) fail_with(reduced);
    return xid->is_fall();
}

void add_failed_states(const DeviceWindow& gpu, const NodeWindow& node,
                       std::vector<TelemetryRecord>& records) {
    for (const auto& [name, points] : gpu.signals) {
        const Signal& signal = *find_signal(name);
        if (!signal.fails) continue;
        const std::vector<Point> states = states_of(gpu, name, node);
        if (states.back().value == 0) continue;
        TelemetryRecord& reduced = records.emplace_back(gpu.record(signal.name, 0, "", states.back().time));
        reduced.since =
            std::prev(std::ranges::find(states.rbegin(), states.rend(), 0.0, &Point::value))->time;
        warn_of(reduced, signal.fault, signal.action, "it has " + signal.means, signal.retest);
        fail_with(reduced);
    }
}

Duration usual_step(std::span<const Point> points) {
    std::vector<Duration> steps;
    for (std::size_t i = 1; i < points.size(); ++i) steps.push_back(points[i].time - points[i - 1].time);
    if (steps.empty()) return {};
    std::ranges::nth_element(steps, steps.begin() + std::ssize(steps) / 2);
    return steps[steps.size() / 2];
}

void add_silence(const DeviceWindow& gpu, const NodeWindow& node, Time gpus_latest,
                 std::vector<TelemetryRecord>& records) {
    const std::span<const Point> pulse = pulse_of(gpu);
    if (pulse.empty()) return;
    const Time last = pulse.back().time;
    const Duration missed = usual_step(pulse) * 5 / 2;
    const bool is_alone = gpus_latest - last > std::max(one_silent_after, missed);
    const bool is_silent = is_alone || (node.latest - last > std::max(all_silent_after, missed) &&
                                        !node.booted_between(node.latest - all_silent_after, node.latest));
    TelemetryRecord& reduced = records.emplace_back(gpu.record("silent", is_silent ? 1 : 0, "", node.latest));
    if (!is_silent) return;
    reduced.since = last;
    reduced.seen = last;
    const auto has_its_part = [&](const auto& other) {
        return !gpu.part.empty() && other.second.part == gpu.part && &other.second != &gpu;
    };
    if (std::ranges::any_of(node.devices, has_its_part)) {
        reduced.record.device_id.clear();
        return warn_of(reduced, FaultKind::lost, Action::retest,
                       fmt::format("the node has had fewer GPUs since {}, and has numbered them anew",
                                   format_time(last)),
                       {gpu_health_monitor});
    }
    warn_of(
        reduced, FaultKind::lost, Action::retest,
        fmt::format("it has not reported since {}, while {}", format_time(last),
                    is_alone ? "its siblings have" : "the node has; the GPUs or their exporter have stopped"),
        {gpu_health_monitor});
}

}  // namespace

bool needs_longer_past(const NodeTelemetry& telemetry, Time until) {
    const NodeWindow node(telemetry, until);
    return std::ranges::any_of(node.devices, [&](const auto& entry) {
        const std::span<const Point> xids = entry.second["xid"];
        return !xids.empty() && xids.front().value != 0 && xids.back().value != 0 &&
               !answers_between(entry.second, node.latest - 24h);
    });
}

void add_failure_records(const NodeWindow& node, std::vector<TelemetryRecord>& records) {
    Time gpus_latest = unknown_time;
    for (const auto& [name, device] : node.devices) {
        if (const auto pulse = pulse_of(device); !pulse.empty())
            gpus_latest = std::max(gpus_latest, pulse.back().time);
    }
    for (const auto& [name, device] : node.devices) {
        if (!device.is_gpu) continue;
        add_failed_states(device, node, records);
        if (!add_xid(device, node, records)) add_silence(device, node, gpus_latest, records);
    }
}

}  // namespace fleetvet::health
