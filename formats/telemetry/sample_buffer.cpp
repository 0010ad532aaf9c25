#include "formats/telemetry/sample_buffer.hpp"

#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <limits>
#include <unordered_map>

#include "core/base/error.hpp"
#include "formats/text/number_style.hpp"
#include "platform/files.hpp"

namespace fleetvet::formats {
namespace {

constexpr std::size_t max_series = 2'000'000;
constexpr std::size_t max_samples_of_node = 30'000'000;
constexpr std::size_t max_label_bytes = 256;

/// "2", "2.0" as a data frame writes it, "gpu2" and "nvidia2" are all gpu2.
std::string gpu_named(std::string_view label) {
    const std::string lower = to_lower(label);
    std::string_view index = lower;
    for (const std::string_view prefix : {"gpu", "nvidia"}) {
        if (index.starts_with(prefix)) index.remove_prefix(prefix.size());
    }
    const double number = parse_decimal(trim(index)).value_or(-1);
    if (number < 0 || number >= 256 || number != std::floor(number))
        throw Error("a GPU's series needs its index, such as 0, and has {}", quoted(label));
    return fmt::format("gpu{}", number);
}

/// Ports are named as the agent names them.
std::string device_of(const SeriesLabels& labels, health::Signal::Of of) {
    using enum health::Signal::Of;
    if (of == gpu) return gpu_named(labels.gpu.empty() ? labels.device : labels.gpu);
    if (of == controller && !labels.controller.empty())
        return fmt::format("mc{}", parse_decimal(labels.controller).value_or(0));
    if (of != port) return "";
    const double number = parse_decimal(labels.port).value_or(1);
    return number == 1 ? std::string(labels.device) : fmt::format("{}:{}", labels.device, number);
}

[[noreturn]] void fail_to_spill() {
    throw SampleBuffer::Full("cannot keep the samples in a temporary file: {}; TMPDIR names another folder",
                             platform::last_system_error());
}

}  // namespace

std::string_view host_of_instance(std::string_view instance) {
    if (instance.starts_with('[')) return instance.substr(1, instance.find(']') - 1);
    return instance.find(':') == instance.rfind(':') ? instance.substr(0, instance.find(':')) : instance;
}

SampleBuffer::SampleBuffer(std::size_t max_held) : max_held_(max_held) {
    for (const auto& [name, signal] : health::shipped_signals()) {
        for (const std::string& metric : signal.series) signals_[metric] = &signal;
    }
}

std::vector<std::string> SampleBuffer::known_metrics() const {
    std::vector<std::string> names;
    for (const auto& [metric, signal] : signals_) names.emplace_back(metric);
    return names;
}

void SampleBuffer::pass_over(std::string_view metric) {
    ++unknown_samples;
    metric = metric.substr(0, max_label_bytes);
    if (unknown_metrics.size() < 100'000 && !unknown_metrics.contains(metric))
        unknown_metrics.emplace(metric);
}

SampleBuffer::SeriesId SampleBuffer::series(const SeriesLabels& labels) {
    if (labels.node.empty()) throw Error("it names no node");
    for (const std::string_view label : {labels.node, labels.device, labels.uuid, labels.model}) {
        if (label.size() > max_label_bytes || printable(label) != label)
            throw Error("{} is no name: use printable text of up to {} bytes", quoted(label),
                        max_label_bytes);
    }
    const health::Signal* signal = signals_.at(labels.metric);
    const bool of_gpu = signal->of == health::Signal::Of::gpu;
    std::string device = device_of(labels, signal->of);
    Node& node = nodes_[std::string(labels.node)];
    const auto [found, is_new] = node.series.try_emplace(
        {signal, std::move(device), std::string(of_gpu ? labels.uuid : "")}, series_.size());
    if (is_new) series_.push_back({&node, signal, &*models_.emplace(of_gpu ? labels.model : "").first});
    if (series_.size() > max_series)
        throw Full("there are over 2,000,000 series; import fewer nodes at a time");
    return found->second;
}

void SampleBuffer::add(SeriesId series, Time time, double value) {
    const auto seconds = std::chrono::round<std::chrono::seconds>(time).time_since_epoch().count();
    if (seconds <= 0 || seconds > std::numeric_limits<std::uint32_t>::max())
        throw Error("a sample needs a time between 1970 and 2105");
    const Series& of = series_[series];
    if (std::isnan(value) || value < 0 || value > of.signal->max) {
        ++impossible;
        return;
    }
    // Rounded as the store will, so that what is thinned once is not thinned otherwise later.
    of.node->held.push_back(
        {series, static_cast<std::uint32_t>(seconds), std::round(value * of.signal->scale * 10) / 10});
    newest = std::max(newest, time);
    ++samples;
    if (++held_ == max_held_) spill();
}

void SampleBuffer::spill() {
    if (!file_) {
        std::string path = std::filesystem::temp_directory_path() / "fleetvet-samples-XXXXXX";
        const int descriptor = ::mkstemp(path.data());
        if (descriptor < 0 || ::unlink(path.c_str()) != 0) fail_to_spill();
        file_.reset(::fdopen(descriptor, "w+"));
        if (!file_) fail_to_spill();
    }
    for (auto& [name, node] : nodes_) {
        if (node.held.empty()) continue;
        node.spilled.push_back({::ftello(file_.get()), node.held.size()});
        if (std::fwrite(node.held.data(), sizeof(Sample), node.held.size(), file_.get()) != node.held.size())
            fail_to_spill();
        node.held = std::vector<Sample>();
    }
    if (std::fflush(file_.get()) != 0) fail_to_spill();
    held_ = 0;
}

void SampleBuffer::drain(const std::function<void(NodeTelemetry)>& take) {
    for (auto& [name, node] : nodes_) {
        NodeTelemetry telemetry{name};
        std::unordered_map<SeriesId, std::size_t> places;
        for (const auto& [key, id] : node.series) {
            const auto& [signal, device, part] = key;
            places[id] = telemetry.series.size();
            telemetry.series.push_back({signal->name, device, part, *series_[id].model});
        }
        std::size_t count = 0;
        const auto distribute = [&, &name = name, &node = node] {
            count += node.held.size();
            if (count > max_samples_of_node)
                throw Error("{} has over 30 million samples; import a shorter period at a time", name);
            for (const Sample& sample : node.held)
                telemetry.series[places.at(sample.series)].points.push_back(
                    {Time{std::chrono::seconds{sample.seconds}}, sample.value});
        };
        distribute();
        for (const Extent& extent : node.spilled) {
            node.held.resize(extent.count);
            if (::fseeko(file_.get(), extent.offset_bytes, SEEK_SET) != 0 ||
                std::fread(node.held.data(), sizeof(Sample), extent.count, file_.get()) != extent.count)
                fail_to_spill();
            distribute();
        }
        node = {};
        if (count > 0) take(std::move(telemetry));
    }
}

}  // namespace fleetvet::formats
