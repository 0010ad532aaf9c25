#include "microbench/gpu/load/load_sensors.hpp"

#include <algorithm>

namespace fleetvet::microbench {
namespace {

void keep(std::vector<double>& series, nvml::Answer answer, double divisor) {
    if (answer) series.push_back(answer.value / divisor);
}

}  // namespace

void LoadSensors::sample() {
    if (!gpu_.nvml) return;
    const nvml::Library& library = *gpu_.nvml;
    const nvml::Device device = gpu_.identity.handle;
    keep(clock_mhz_, library.read(nvml::clock_mhz, device, nvml::clock_sm), 1);
    keep(celsius_, library.read(nvml::temperature, device, nvml::sensor_gpu), 1);
    keep(watts_, library.read(nvml::power_milliwatts, device), 1000);
    if (limit_watts_.empty()) keep(limit_watts_, library.read(nvml::power_limit_milliwatts, device), 1000);
    if (const nvml::Answer reasons = library.clock_reasons(device))
        reasons_.push_back(static_cast<unsigned long long>(reasons.value));
}

void LoadSensors::report(GpuSession& session, Better clock) const {
    constexpr auto thermal = nvml::reason_software_thermal | nvml::reason_hardware_thermal;
    session.report("sm_clock", "MHz", clock, clock_mhz_);
    session.report("temperature", "C", Better::unknown, celsius_);
    session.report("power", "W", Better::unknown, watts_);
    session.report("power_limit", "W", Better::unknown, limit_watts_);
    session.report("slowdown_thermal", "count", Better::lower, steps_with(thermal));
    session.report("slowdown_power", "count", Better::lower, steps_with(nvml::reason_power_brake));
    // The hardware slowdown bit also accompanies the two above.
    session.report("slowdown_other", "count", Better::lower,
                   steps_with(nvml::reason_hardware_slowdown, thermal | nvml::reason_power_brake));
    // A healthy GPU runs into its power cap under this load.
    session.report("power_capped", "steps", Better::unknown, steps_with(nvml::reason_power_cap));
    session.report("clock_reasons", "bits", Better::unknown, reason_bits());
}

std::vector<double> LoadSensors::steps_with(unsigned long long any, unsigned long long none) const {
    if (reasons_.empty()) return {};
    return {static_cast<double>(std::ranges::count_if(
        reasons_, [&](unsigned long long bits) { return (bits & any) != 0 && (bits & none) == 0; }))};
}

std::vector<double> LoadSensors::reason_bits() const {
    std::vector<double> series(reasons_.size());
    std::ranges::transform(reasons_, series.begin(), [](auto bits) { return static_cast<double>(bits); });
    return series;
}

}  // namespace fleetvet::microbench
