#include "fleet/telemetry/prometheus_samples.hpp"

#include <fmt/core.h>

#include "core/base/error.hpp"
#include "formats/telemetry/machine_names.hpp"
#include "health/telemetry/signals.hpp"

namespace fleetvet::fleet {
namespace {

using formats::PrometheusSeries;

std::string selector_of(std::string_view metric, const PrometheusSelection& selection,
                        std::vector<std::string> matchers = {}) {
    for (const auto& [name, value] : selection.labels) {
        std::string& matcher = matchers.emplace_back(name + "=\"");
        for (const char c : value) matcher += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
        matcher += '"';
    }
    return fmt::format("{}{{{}}}", metric, join(matchers, ","));
}

class PrometheusReader {
public:
    PrometheusReader(const PrometheusSelection& selection, formats::SampleBuffer& buffer)
        : machines(selection.node_label), selection_(selection), buffer_(buffer) {
        for (const std::string& node : selection.nodes) wanted_.add(node);
    }

    void add(const std::string& metric, bool is_of_gpu, const PrometheusSeries& series) {
        for (const auto& [name, value] : series.labels) label_names_.insert(name);
        const std::string node = is_of_gpu ? machines.of_gpu(series) : machines.of_host(series);
        // A server often scrapes its own host as localhost, which is no fault.
        if (node.empty() && !is_of_gpu) return;
        if (!node.empty() && !selection_.nodes.empty() && !wanted_.find(node)) return;
        formats::SampleBuffer::SeriesId id = 0;
        try {
            id = buffer_.series({metric, node, series.label("gpu"), series.label("device"),
                                 series.label("port"), series.label("controller"), series.label("UUID"),
                                 series.label("modelName")});
        } catch (const formats::SampleBuffer::Full&) {
            throw;
        } catch (const Error& error) {
            if (!selection_.skip_bad)
                throw Error("a series of {} from {}: {}; give {}--skip-bad to store the rest", metric,
                            quoted(series.label("instance")), error.what(),
                            node.empty() ? "--map node=LABEL, or " : "");
            bad_.emplace(metric, series.labels);
            return;
        }
        if (is_of_gpu && formats::is_ip_address(node)) unnamed_.insert(node);
        for (const Point& point : series.points) buffer_.add(id, point.time, point.value);
    }

    [[nodiscard]] PrometheusNotes finish() const {
        const std::string& label = selection_.node_label;
        if (!label.empty() && !label_names_.empty() && !label_names_.contains(label))
            throw Error("no series has the label {}; {}", quoted(label),
                        suggest(label, {label_names_.begin(), label_names_.end()}));
        return {bad_.size(), unnamed_};
    }

    formats::MachineNames machines;

private:
    const PrometheusSelection& selection_;
    formats::SampleBuffer& buffer_;
    formats::HostNames wanted_;
    std::set<std::string> label_names_;
    std::set<std::string> unnamed_;
    std::set<std::pair<std::string, decltype(PrometheusSeries::labels)>> bad_;
};

}  // namespace

PrometheusNotes read_prometheus(const PrometheusClient& client, const PrometheusSelection& selection,
                                formats::SampleBuffer& buffer,
                                const std::function<void(std::string_view)>& on_progress) {
    for (const std::string& name : client.metric_names(selection.period)) {
        if ((name.starts_with("DCGM_") || name.starts_with("node_")) && !buffer.knows(name))
            buffer.unknown_metrics.insert(name);
    }
    buffer.unknown_metrics.erase("node_uname_info");

    PrometheusReader reader(selection, buffer);
    client.read(selector_of("kube_pod_info", selection, {"pod=~\".*(dcgm|exporter).*\""}), selection.period,
                [&](const PrometheusSeries& series) { reader.machines.add_pod(series); });
    client.read(selector_of("node_uname_info", selection), selection.period,
                [&](const PrometheusSeries& series) { reader.machines.add_uname(series); });
    for (const bool of_gpus : {true, false}) {
        for (const auto& [name, signal] : health::shipped_signals()) {
            if ((signal.of == health::Signal::Of::gpu) != of_gpus) continue;
            for (const std::string& metric : signal.series) {
                client.read(selector_of(metric, selection), selection.period,
                            [&](const PrometheusSeries& series) {
                                on_progress(metric);
                                reader.add(metric, of_gpus, series);
                            });
            }
        }
    }
    return reader.finish();
}

}  // namespace fleetvet::fleet
