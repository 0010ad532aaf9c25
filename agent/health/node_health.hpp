#pragma once

#include <string_view>
#include <vector>

#include "agent/health/monitor.hpp"

namespace fleetvet::agent {

/// One reading by fleetvet-sensors, whose counters are totals: health/node_health.hpp goes on from there.
/// `sources` is the worker's parameter, such as "all" or "counters". A source that
/// takes longer than `timeout` is `unsupported`. Empty if `root` has no source at all.
[[nodiscard]] std::vector<Record> read_node(const std::filesystem::path& root, std::string_view sources,
                                            Duration timeout = std::chrono::seconds{30});

/// A record for each source, named by its metric: `ok` if it can be read, and otherwise why not.
[[nodiscard]] std::vector<Record> list_node_sources(const std::filesystem::path& root);

/// The watch `node-health`. Only counters are read before the load.
[[nodiscard]] WatchEnd watch_node_health(const MonitorContext& context);

}  // namespace fleetvet::agent
