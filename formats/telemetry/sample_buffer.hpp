#pragma once

// Gathers samples that come in any order, and gives them back node by node.

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/telemetry.hpp"
#include "health/telemetry/signals.hpp"

namespace fleetvet::formats {

/// What tells one series from another, as the exporter gives it. Any but the first two may be empty.
struct SeriesLabels {
    std::string_view metric;
    std::string_view node;
    std::string_view gpu;
    std::string_view device;
    std::string_view port;
    std::string_view controller;
    std::string_view uuid;
    std::string_view model;
};

/// Prometheus' label `instance` without its port.
[[nodiscard]] std::string_view host_of_instance(std::string_view instance);

/// Past `max_held` samples it moves them to a temporary file, so its memory does not grow with their number.
class SampleBuffer {
public:
    using SeriesId = std::uint32_t;

    /// What `series` and `add` throw past a limit, which is no fault of the sample.
    class Full : public Error {
    public:
        using Error::Error;
    };

    explicit SampleBuffer(std::size_t max_held = 8'000'000);

    /// The metrics of data/telemetry.yaml.
    [[nodiscard]] std::vector<std::string> known_metrics() const;
    [[nodiscard]] bool knows(std::string_view metric) const { return signals_.contains(metric); }

    /// Notes a sample of a metric that it does not know.
    void pass_over(std::string_view metric);

    /// Of a metric that it knows. Throws `Error` if a label is lacking or malformed.
    [[nodiscard]] SeriesId series(const SeriesLabels& labels);

    /// A value that cannot be true, NaN among them, is a gap. Throws `Error` for a time outside 1970 to 2105.
    void add(SeriesId series, Time time, double value);

    /// In natural order of the nodes, with the points unsorted. Throws `Error` for a node with over 30
    /// million samples. Call it once.
    void drain(const std::function<void(NodeTelemetry)>& take);

    [[nodiscard]] std::size_t node_count() const { return nodes_.size(); }

    std::size_t samples = 0;  ///< That were kept.
    std::size_t impossible = 0;
    std::size_t unknown_samples = 0;
    std::set<std::string, std::less<>> unknown_metrics;  ///< The first 100,000.
    Time newest = unknown_time;

private:
    struct Sample {
        SeriesId series;
        std::uint32_t seconds;
        double value;
    };
    struct Extent {
        std::int64_t offset_bytes;
        std::size_t count;
    };
    struct Node {
        std::vector<Sample> held;
        std::vector<Extent> spilled;
        std::map<std::tuple<const health::Signal*, std::string, std::string>, SeriesId> series;
    };
    struct Series {
        Node* node;
        const health::Signal* signal;
        const std::string* model;
    };

    void spill();

    std::size_t max_held_;
    std::size_t held_ = 0;
    std::map<std::string_view, const health::Signal*> signals_;  // by metric
    std::map<std::string, Node, NaturalLess> nodes_;
    std::set<std::string> models_;
    std::vector<Series> series_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace fleetvet::formats
