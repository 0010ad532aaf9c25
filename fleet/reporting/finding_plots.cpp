#include "fleet/reporting/finding_plots.hpp"

#include "health/telemetry/signals.hpp"
#include "health/telemetry/window.hpp"

namespace fleetvet::fleet {
namespace {

constexpr std::size_t max_plots = 2;

/// The best first. Not every exporter has them all.
std::vector<std::string> signals_behind(const std::string& metric) {
    if (metric.starts_with("temperature")) return {"temperature", "power"};
    if (metric.starts_with("sm_clock")) return {"sm_clock", "power", "utilization"};
    if (metric == "throttled") return {"sm_clock", "temperature", "throttle_reasons"};
    if (metric == "silent") return {"temperature", "power", "sm_clock", "utilization"};
    if (metric == "xid" || metric == "slowdown_thermal") return {metric, "temperature", "power"};
    return {metric};
}

report::SignalPlot::Kind plot_kind(const health::Signal& signal) {
    using enum report::SignalPlot::Kind;
    if (signal.kind == health::Signal::Kind::gauge) return gauge;
    return signal.kind == health::Signal::Kind::counter ? counter : state;
}

}  // namespace

std::vector<report::SignalPlot> plots_of(const Finding& finding, const NodeTelemetry& telemetry, Time until) {
    const health::NodeWindow node(telemetry, until);
    std::vector<report::SignalPlot> plots;
    const auto own = node.devices.find(finding.device);
    if (own == node.devices.end()) return plots;
    for (const std::string& name : signals_behind(finding.metric)) {
        if (own->second[name].empty() || plots.size() == max_plots) continue;
        const health::Signal& signal = *health::find_signal(name);
        report::SignalPlot plot{signal.means, plot_kind(signal), {}, node.latest};
        for (const auto& [device, window] : node.devices) {
            const std::span<const Point> points = window[name];
            if (points.empty()) continue;
            plot.lines.insert(device == finding.device ? plot.lines.begin() : plot.lines.end(),
                              report::SignalPlot::Line{device, {points.begin(), points.end()}});
        }
        plots.push_back(std::move(plot));
    }
    return plots;
}

}  // namespace fleetvet::fleet
