#include "history/maintenance/telemetry_pruning.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/results/telemetry.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

std::size_t prune_telemetry(Store& store, const Pruning& pruning) {
    const ResultFilter& filter = pruning.filter;
    const std::map<std::string, Hold> holds = current_holds(store);
    std::map<std::string, std::string> cohorts;
    if (!filter.cohorts.empty()) cohorts = known_nodes(store);
    std::vector<std::int64_t> doomed;
    for (const NodeTelemetry& of : telemetry_sources(store)) {
        const auto is_whole = [&](const std::string& pattern) { return matches_pattern(pattern, of.source); };
        if (holds.contains(of.node) || !filter.has_node(of.node) || !filter.has_cohort(cohorts[of.node]) ||
            !(filter.benchmarks.empty() || std::ranges::any_of(filter.benchmarks, is_whole)))
            continue;
        for (auto& row = store.connection().query("SELECT rowid, day, row_number() OVER (PARTITION BY device "
                                                  "ORDER BY day DESC) FROM telemetry "
                                                  "WHERE node = ? AND source = ?",
                                                  of.node, of.source);
             row.executeStep();) {
            const Time start{std::chrono::days{row.getColumn(1).getInt()}};
            if (filter.has_time(start) &&
                filter.has_time(start + std::chrono::days{1} - std::chrono::seconds{1}) &&
                (pruning.latest_too || row.getColumn(2).getInt() > recent_telemetry_days))
                doomed.push_back(row.getColumn(0).getInt64());
        }
    }
    for (const std::int64_t row : pruning.dry_run ? std::span<std::int64_t>() : doomed) {
        store.connection().query("DELETE FROM telemetry WHERE rowid = ?", row).exec();
        ++store.connection().result_changes;
    }
    return doomed.size();
}

}  // namespace fleetvet::history
