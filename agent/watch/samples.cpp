#include "agent/watch/samples.hpp"

#include <algorithm>

#include "agent/state/private_file.hpp"
#include "agent/state/watch_state.hpp"
#include "core/base/error.hpp"
#include "health/telemetry/signals.hpp"
#include "health/telemetry/thinning.hpp"
#include "platform/devices/rdma_ports.hpp"

namespace fleetvet::agent {
namespace {

constexpr const char* samples_name = "watch-samples";

/// A damaged file must not keep new samples out.
std::vector<TimeSeries> waiting_samples(const std::filesystem::path& folder) {
    const std::optional<std::string> bytes = read_private_file(folder / samples_name);
    try {
        return bytes ? decode_series(*bytes) : std::vector<TimeSeries>();
    } catch (const Error&) {
        return {};
    }
}

const health::Signal* signal_of(const Record& reading) {
    const health::Signal* signal = health::find_signal(
        reading.metric == "sw_thermal_slowdown_time" ? std::string("slowdown_thermal") : reading.metric);
    return signal != nullptr && signal->kind != health::Signal::Kind::state ? signal : nullptr;
}

}  // namespace

void add_samples(const std::filesystem::path& folder, const std::filesystem::path& root, Time now,
                 const std::vector<Record>& readings) {
    if (readings.empty()) return;
    std::vector<TimeSeries> series = waiting_samples(folder);
    const auto period_of = [](Time time) { return time.time_since_epoch() / health::gauge_period; };
    for (TimeSeries& one : series) {
        // A clock that was ahead has dated some, which would otherwise stay until that time has come.
        std::erase_if(one.points, [&](const Point& point) {
            return point.time > now || now - point.time > samples_kept;
        });
        if (!one.points.empty() && period_of(one.points.back().time) == period_of(now)) return;
    }
    std::vector<TimeSeries> more;
    for (const Record& reading : readings) {
        const health::Signal* signal = signal_of(reading);
        if (signal == nullptr || reading.values.empty() || reading.values[0] > signal->max) continue;
        more.push_back({signal->name,
                        reading.device,
                        signal->of == health::Signal::Of::gpu ? reading.device_id : "",
                        reading.model,
                        {{now, reading.values[0]}}});
    }
    if (const auto boot = platform::number_in(root / "proc/stat", "\nbtime "))
        more.push_back({.signal = "boot_time", .points = {{now, *boot}}});
    health::merge_telemetry(series, std::move(more));
    write_private_file(folder / samples_name, encode_series(series));
}

void hand_over_samples(const std::filesystem::path& folder,
                       const std::function<void(const std::string&)>& take) {
    const std::optional<platform::FileLock> lock = pause_watch(folder);
    if (!lock) return;
    if (const std::vector<TimeSeries> series = waiting_samples(folder); !series.empty())
        take(encode_series(series));
    std::error_code ignored;
    std::filesystem::remove(folder / samples_name, ignored);
}

}  // namespace fleetvet::agent
