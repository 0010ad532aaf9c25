#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "health/telemetry/reduction.hpp"
#include "health/telemetry/thinning.hpp"

namespace fleetvet::health {
namespace {

/// In real telemetry, healthy GPUs were up to 11 °C above their siblings, and two failing ones 23 and 33.
constexpr double hot_by_celsius = 16;

/// No coolant is colder. A GPU's rise above it grows at most in step with its power.
constexpr double coldest_inlet_celsius = 15;

constexpr double slow_clock_share = 0.2;

/// At its power cap a GPU gives up clock, and how much depends on the job.
constexpr double max_capped_share = 0.35;

constexpr double throttled_share = 0.2;
constexpr unsigned heat_bits = 0x20 | 0x40;   // of NVML's reasons: by software, by hardware
constexpr unsigned brake_bits = 0x08 | 0x80;  // a hardware slowdown, the power brake

/// A figure rests on the samples of this long before its last, and needs so many.
constexpr std::chrono::hours summed_span{6};
constexpr std::size_t min_samples = 6;

constexpr double absent = std::numeric_limits<double>::quiet_NaN();

/// A GPU's gauges in one `gauge_period`.
struct Load {
    Time time = unknown_time;
    double celsius = absent;
    double watts = absent;
    double clock_mhz = absent;
    double utilization = absent;
    double reasons = absent;

    [[nodiscard]] bool is_working() const { return health::is_working(utilization, watts); }
    [[nodiscard]] bool is_busy() const { return utilization >= 80 && clock_mhz > 0; }
};

struct GpuLoads {
    const DeviceWindow* gpu;
    std::vector<Load> periods;
};

std::vector<Load> loads_of(const DeviceWindow& gpu, Time latest) {
    const Time start = latest - telemetry_window;
    const auto period_of = [&](Time time) {
        return static_cast<std::size_t>(time.time_since_epoch() / gauge_period -
                                        start.time_since_epoch() / gauge_period);
    };
    std::vector<Load> loads(period_of(latest) + 1);
    for (const auto& [signal, field] : {std::pair("temperature", &Load::celsius),
                                        {"power", &Load::watts},
                                        {"sm_clock", &Load::clock_mhz},
                                        {"utilization", &Load::utilization},
                                        {"throttle_reasons", &Load::reasons}}) {
        for (const Point& point : points_after(gpu[signal], start)) {
            Load& load = loads[period_of(point.time)];
            if (!std::isnan(load.*field)) continue;
            load.*field = point.value;
            load.time = point.time;
        }
    }
    return loads;
}

/// Whether its power moves from sample to sample, as a real one does where it is not rounded coarsely.
bool jitters(const GpuLoads& gpu) {
    std::size_t changes = 0;
    double last = absent;
    for (const Load& load : gpu.periods) {
        if (std::isnan(load.watts)) continue;
        changes = std::exchange(last, load.watts) == load.watts ? 0 : changes + 1;
        if (changes == min_samples) return true;
    }
    return false;
}

/// An exporter goes on giving the last values of a GPU that no longer answers.
void drop_repeats(GpuLoads& gpu) {
    Load last;
    for (Load& load : gpu.periods) {
        if (std::isnan(load.watts)) continue;
        const bool repeats = load.watts == last.watts && !std::islessgreater(load.celsius, last.celsius) &&
                             !std::islessgreater(load.clock_mhz, last.clock_mhz);
        last = load;
        if (repeats) load = {};
    }
}

double quantile_of(std::vector<double> values, double share) {
    const auto place =
        values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, place);
    return *place;
}

/// The highest temperature that this GPU could have at another power.
double celsius_at(const Load& load, double watts) {
    return coldest_inlet_celsius + (load.celsius - coldest_inlet_celsius) * watts / load.watts;
}

class LoadRules {
public:
    LoadRules(const NodeWindow& node, std::vector<TelemetryRecord>& records) : records_(records) {
        for (const auto& [name, device] : node.devices) {
            if (device.is_gpu) gpus_.push_back({&device, loads_of(device, node.latest)});
        }
        if (std::ranges::any_of(gpus_, jitters)) std::ranges::for_each(gpus_, drop_repeats);
        for (const GpuLoads& gpu : gpus_) {
            for (const Load& load : gpu.periods) peak_watts_ = std::fmax(peak_watts_, load.watts);
        }
    }

    void apply() {
        for (const GpuLoads& gpu : gpus_) {
            compare_temperature(gpu);
            compare_clock(gpu);
            add_throttling(gpu);
            add_levels(gpu);
        }
    }

private:
    struct Summary {
        std::vector<double> values;
        Time first = unknown_time;
        Time last = unknown_time;
    };

    /// Of the latest periods for which `measure` gives a number.
    template <typename Measure>
    static std::optional<Summary> latest_of(const GpuLoads& gpu, Measure measure) {
        Summary summary;
        for (std::size_t period = gpu.periods.size(); period-- > 0;) {
            const Load& load = gpu.periods[period];
            if (!load.is_working()) continue;
            if (summary.values.size() >= min_samples && summary.last - load.time > summed_span) break;
            const double value = measure(load, period);
            if (std::isnan(value)) continue;
            if (summary.values.empty()) summary.last = load.time;
            summary.first = load.time;
            summary.values.push_back(value);
        }
        return summary.values.size() < min_samples ? std::nullopt : std::optional(std::move(summary));
    }

    /// The median of what `measure` gives for the other GPUs at that time. Of two in the middle it takes the
    /// higher, so that half of the node's GPUs may be faulty.
    template <typename Measure>
    [[nodiscard]] double among_siblings(const GpuLoads& gpu, std::size_t period, Measure measure) const {
        std::vector<double> values;
        for (const GpuLoads& sibling : gpus_) {
            if (&sibling == &gpu || sibling.gpu->model != gpu.gpu->model) continue;
            if (const double value = measure(sibling.periods[period]); !std::isnan(value))
                values.push_back(value);
        }
        std::ranges::sort(values);
        return values.empty() ? absent : values[values.size() / 2];
    }

    TelemetryRecord& add(const GpuLoads& gpu, std::string metric, double value, std::string unit,
                         const Summary& summary) {
        TelemetryRecord& added = records_.emplace_back(
            gpu.gpu->record(std::move(metric), std::round(value * 10) / 10, std::move(unit), summary.last));
        added.since = summary.first;
        added.retest_with = {"gpu-burn", "gpu-gemm"};
        return added;
    }

    void compare_temperature(const GpuLoads& gpu) {
        const auto summary = latest_of(gpu, [&](const Load& load, std::size_t period) {
            const auto excess_over = [&](double least_watts, double most_watts) {
                return among_siblings(gpu, period, [&](const Load& other) {
                    const bool suits = other.is_working() && other.watts > 0 && other.watts >= least_watts &&
                                       other.watts <= most_watts;
                    return suits ? load.celsius - celsius_at(other, std::max(load.watts, other.watts))
                                 : absent;
                });
            };
            const double excess = excess_over(load.watts / 1.25, load.watts / 0.75);
            if (!std::isnan(excess) || std::isnan(load.watts)) return excess;
            // A GPU that throttles draws less than any. One whose load comes in bursts only seems to.
            double recent_watts = 0;
            for (std::size_t i = period - std::min(period, 2 * min_samples); i <= period; ++i)
                recent_watts = std::fmax(recent_watts, gpu.periods[i].watts);
            return excess_over(recent_watts, peak_watts_);
        });
        if (!summary) return;
        const double excess = quantile_of(summary->values, 0.5);
        TelemetryRecord& reduced = add(gpu, "temperature_over_siblings", excess, "°C", *summary);
        reduced.min_difference = hot_by_celsius;
        if (excess < hot_by_celsius) return;
        warn_of(reduced, FaultKind::thermal, Action::check_cooling,
                fmt::format("it runs {:.0f} °C above its siblings at the same power", excess),
                reduced.retest_with);
    }

    void compare_clock(const GpuLoads& gpu) {
        const auto summary = latest_of(gpu, [&](const Load& load, std::size_t period) {
            if (!load.is_busy()) return absent;
            const double loss = among_siblings(gpu, period, [&](const Load& other) {
                return other.is_busy() ? 1 - load.clock_mhz / other.clock_mhz : absent;
            });
            const bool may_be_capped = !(load.watts < 0.9 * peak_watts_);
            return may_be_capped && loss <= max_capped_share ? 0 : loss;
        });
        if (!summary) return;
        const double loss = quantile_of(summary->values, 0.5);
        TelemetryRecord& reduced = add(gpu, "sm_clock_under_siblings", 100 * loss, "%", *summary);
        reduced.min_difference = 100 * slow_clock_share;
        if (loss < slow_clock_share) return;
        warn_of(reduced, FaultKind::other, Action::run_diagnostics,
                fmt::format("under load its clock is {:.0f}% below its siblings'", 100 * loss),
                {"gpu-gemm", "gpu-burn"});
    }

    void add_throttling(const GpuLoads& gpu) {
        const auto summary = latest_of(gpu, [](const Load& load, std::size_t) { return load.reasons; });
        if (!summary) return;
        const auto share_with = [&](unsigned bits) {
            const auto count = std::ranges::count_if(
                summary->values, [&](double reasons) { return (std::llround(reasons) & bits) != 0; });
            return static_cast<double>(count) / static_cast<double>(summary->values.size());
        };
        const double share = share_with(heat_bits | brake_bits);
        TelemetryRecord& reduced = add(gpu, "throttled", 100 * share, "%", *summary);
        if (share < throttled_share) return;
        const bool is_heat = 2 * share_with(heat_bits) >= share;
        warn_of(reduced, is_heat ? FaultKind::thermal : FaultKind::power,
                is_heat ? Action::check_cooling : Action::check_power,
                fmt::format("its clocks were cut {} for {:.0f}% of its time under load",
                            is_heat ? "for heat" : "by the hardware", 100 * share),
                reduced.retest_with);
    }

    /// For the fleet to compare, since all of a node's GPUs may be hot or slow.
    void add_levels(const GpuLoads& gpu) {
        constexpr int band_watts = 100;
        for (int watts = band_watts; watts - band_watts / 2.0 <= peak_watts_; watts += band_watts) {
            const auto summary = latest_of(gpu, [&](const Load& load, std::size_t) {
                return std::round(load.watts / band_watts) * band_watts == watts ? celsius_at(load, watts)
                                                                                 : absent;
            });
            if (!summary) continue;
            TelemetryRecord& reduced = add(gpu, fmt::format("temperature_at_{}w", watts),
                                           quantile_of(summary->values, 0.5), "°C", *summary);
            reduced.record.better = Better::lower;
            reduced.min_difference = hot_by_celsius;
        }
        const auto summary = latest_of(
            gpu, [](const Load& load, std::size_t) { return load.is_busy() ? load.clock_mhz : absent; });
        if (!summary) return;
        const double clock_mhz = quantile_of(summary->values, 0.9);
        TelemetryRecord& reduced = add(gpu, "sm_clock_under_load", clock_mhz, "MHz", *summary);
        reduced.record.better = Better::higher;
        reduced.min_difference = clock_mhz * 0.8;  // a loss of 45%, beyond what any job's power causes
        reduced.retest_with = {"gpu-gemm", "gpu-burn"};
    }

    std::vector<TelemetryRecord>& records_;
    std::vector<GpuLoads> gpus_;
    double peak_watts_ = 0;
};

}  // namespace

void add_load_records(const NodeWindow& node, std::vector<TelemetryRecord>& records) {
    LoadRules(node, records).apply();
}

}  // namespace fleetvet::health
