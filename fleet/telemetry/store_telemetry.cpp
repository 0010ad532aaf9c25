#include "fleet/telemetry/store_telemetry.hpp"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "health/telemetry/reduction.hpp"
#include "health/telemetry/thinning.hpp"
#include "history/results/telemetry.hpp"

namespace fleetvet::fleet {
namespace {

constexpr int longest_past_days = 60;

NodeTelemetry join_blocks(const history::Store& store, NodeTelemetry of,
                          const std::vector<std::string>& blocks) {
    std::vector<TimeSeries> all;
    try {
        for (const std::string& block : std::views::reverse(blocks))
            std::ranges::move(decode_series(block), std::back_inserter(all));
    } catch (const Error& error) {
        throw Error("the store {} is damaged: {}", store.path().string(), error.what());
    }
    health::merge_telemetry(of.series, std::move(all));
    return of;
}

}  // namespace

history::Added store_telemetry(history::Store& store, NodeTelemetry telemetry) {
    return add_telemetry(store, std::move(telemetry), health::merge_telemetry);
}

NodeTelemetry load_telemetry(history::Store& store, NodeTelemetry of, Time until) {
    const std::vector<std::string> blocks = recent_telemetry(store, of, until);
    return join_blocks(store, std::move(of), blocks);
}

std::vector<TelemetryRecord> reduce_stored_telemetry(history::Store& store, Time until) {
    const std::vector<NodeTelemetry> sources = telemetry_sources(store);
    std::vector<std::vector<TelemetryRecord>> by_source(sources.size());
    std::mutex one_reader;
    parallel_for(sources.size(), [&](std::size_t i) {
        const auto load = [&](int days) {
            std::unique_lock lock(one_reader);
            const std::vector<std::string> blocks = recent_telemetry(store, sources[i], until, days);
            lock.unlock();
            return join_blocks(store, sources[i], blocks);
        };
        NodeTelemetry telemetry = load(history::recent_telemetry_days);
        if (health::needs_longer_past(telemetry, until)) telemetry = load(longest_past_days);
        by_source[i] = health::reduce_telemetry(telemetry, until);
    });
    std::vector<TelemetryRecord> records;
    for (std::vector<TelemetryRecord>& own : by_source)
        std::ranges::move(std::exchange(own, {}), std::back_inserter(records));
    return records;
}

}  // namespace fleetvet::fleet
