#include "validator/completeness/unmeasured_gpus.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/results/gpu_vendor.hpp"
#include "core/results/monitors.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

constexpr std::string_view gpu_speed_metric = "gpu_speed";

/// The agent gives every record of such a node a version of the GPUs' driver, even if none is loaded.
const GpuVendor* vendor_without_workers(std::span<const Snapshot> snapshots) {
    const auto latest = std::ranges::find_if(
        snapshots, [](const Snapshot& snapshot) { return snapshot.versions.contains("fleetvet"); });
    if (latest == snapshots.end()) return nullptr;
    for (const GpuVendor* vendor : gpu_vendors) {
        if (!vendor->suite.empty() && latest->versions.contains(std::string(vendor->driver_key)))
            return vendor;
    }
    return nullptr;
}

/// The K and N of the first "_partKofN", which the agent adds for a compute partition. A whole GPU is 0 of 1.
std::pair<std::int64_t, std::int64_t> partition_in(std::string_view metric) {
    for (const std::string& word : split(metric, '_')) {
        const std::size_t of = word.find("of");
        if (!word.starts_with("part") || of == std::string::npos) continue;
        const auto number = parse_integer(word.substr(4, of - 4));
        const auto count = parse_integer(word.substr(of + 2));
        if (number && count) return {*number, *count};
    }
    return {0, 1};
}

}  // namespace

std::optional<Finding> unmeasured_gpus(std::span<const Snapshot> snapshots) {
    const GpuVendor* vendor = vendor_without_workers(snapshots);
    if (vendor == nullptr) return std::nullopt;
    constexpr double max_gpus = 1024;  // the count may come from a file
    std::optional<double> count;
    std::map<std::string_view, std::set<std::int64_t>> partitions;
    std::set<std::string_view> measured;
    for (const Snapshot& snapshot : snapshots) {
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            const Series& of = snapshot.series(i);
            if (of.outcome != Outcome::ok) continue;
            if (!count && of.metric == "gpu_count") count = std::clamp(snapshot.medians[i], 1.0, max_gpus);
            if (of.device.starts_with("gpu") && of.better != Better::unknown && is_performance_metric(of)) {
                const auto [partition, of_all] = partition_in(of.metric);
                partitions[of.device].insert(partition);
                if (std::ssize(partitions[of.device]) >= of_all) measured.insert(of.device);
            }
        }
    }
    // A GPU that has failed to start keeps its number and is not counted, so the names tell only which.
    const auto expected = static_cast<std::size_t>(count.value_or(1));
    if (measured.size() >= expected) return std::nullopt;
    std::vector<std::string> names;
    for (std::size_t place = 0; place < expected; ++place) {
        if (std::string name = fmt::format("gpu{}", place); !measured.contains(name))
            names.push_back(std::move(name));
    }
    return Finding{.severity = Verdict::inconclusive,
                   .symptom = Symptom::missing,
                   .metric = std::string(gpu_speed_metric),
                   .message = fmt::format(
                       "no benchmark has measured the speed of its {} GPUs{}; run `--suite {}`, which needs "
                       "PyTorch, TransferBench and rccl-tests on the node",
                       vendor->name, measured.empty() ? "" : ' ' + some_of(names), vendor->suite)};
}

bool is_of_unmeasured_gpus(const Finding& finding) {
    return finding.benchmark.empty() && finding.metric == gpu_speed_metric;
}

}  // namespace fleetvet::validator
