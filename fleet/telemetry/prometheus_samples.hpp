#pragma once

// The series of data/telemetry.yaml, from a Prometheus into a buffer.

#include <functional>
#include <map>
#include <set>
#include <string>

#include "fleet/telemetry/prometheus_client.hpp"
#include "formats/telemetry/sample_buffer.hpp"

namespace fleetvet::fleet {

struct PrometheusSelection {
    SampledPeriod period;
    std::map<std::string, std::string> labels;  ///< That every series must have. The names are valid ones.
    std::string node_label;                     ///< Names the node of the series that have it.
    std::set<std::string> nodes;                ///< By their short or full names. Empty for all.
    bool skip_bad = false;                      ///< Pass over a GPU's series whose labels are lacking.
};

struct PrometheusNotes {
    std::size_t bad_series = 0;
    std::set<std::string> unnamed;  ///< Nodes with GPUs that are known only by an address.
};

/// The two exporters' other metrics go to the buffer's `unknown_metrics`, and are not fetched. `on_progress`
/// is given the metric in hand. Throws `Error`, and the buffer is then incomplete.
[[nodiscard]] PrometheusNotes read_prometheus(const PrometheusClient& client,
                                              const PrometheusSelection& selection,
                                              formats::SampleBuffer& buffer,
                                              const std::function<void(std::string_view)>& on_progress);

}  // namespace fleetvet::fleet
