#include "agent/gpu_health.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/catalogue.hpp"
#include "agent/collect.hpp"
#include "agent/readings.hpp"

namespace fleetvet {
namespace {

/// Sound memory corrects an error now and then; bad HBM corrects thousands a second under load.
constexpr double storm_errors = 1000;
constexpr double storm_errors_per_second = 1;

/// Without persistence mode the driver clears its count of corrected errors whenever the last program
/// ends, and only the count over the GPU's life remembers the load.
double lifetime_growth(const std::vector<Record>& before, const std::vector<Record>& after,
                       const std::string& device) {
    const Record wanted{.metric = "ecc_corrected_total", .device = device};
    const Record* first = find_same(before, wanted);
    const Record* last = find_same(after, wanted);
    if (first == nullptr || last == nullptr || first->device_id != last->device_id) return 0;
    return last->values.front() - first->values.front();
}

void fail_in_a_storm(Record& corrected, Duration elapsed) {
    const double count = corrected.values.front();
    if (count >= storm_errors &&
        count >= storm_errors_per_second * std::chrono::duration<double>(elapsed).count()) {
        end_with(corrected, Outcome::failed,
                 fmt::format("{} corrected {:.0f} ECC errors in {} of load", corrected.device, count,
                             format_duration(elapsed)));
    }
}

}  // namespace

std::vector<Record> gpu_health_between(const std::vector<Record>& before, std::vector<Record> after,
                                       Duration elapsed) {
    after = growth_between(before, std::move(after));
    for (Record& record : after) {
        if (record.outcome == Outcome::ok && record.metric == "ecc_corrected") {
            record.values = {std::max(record.values.front(), lifetime_growth(before, after, record.device))};
            fail_in_a_storm(record, elapsed);
        }
    }
    return after;
}

std::vector<Record> read_gpus(const WatchContext& context, Duration timeout) {
    return collect_records("gpu-health", {.arguments = {worker_program("nvml"), "gpu-health"},
                                          .environment = context.environment,
                                          .timeout = timeout});
}

bool may_have_gpus(const WatchContext& context) {
    if (!context.inventory.gpus.empty()) return true;
    return !std::ranges::all_of(read_gpus(context),
                                [](const Record& record) { return record.outcome == Outcome::unsupported; });
}

WatchEnd watch_gpu_health(const WatchContext& context) {
    if (!may_have_gpus(context)) return {};
    return [&context, before = read_gpus(context), start = std::chrono::steady_clock::now()] {
        const auto elapsed = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - start);
        return gpu_health_between(before, read_gpus(context), elapsed);
    };
}

}  // namespace fleetvet
