#include "fleet/dispatch/engine_health.hpp"

#include "agent/health/gpu_health.hpp"
#include "core/results/monitors.hpp"

namespace fleetvet::fleet {

std::vector<Record> engine_health_records(const EngineGpuHealth& health, const Record& stamp,
                                          const std::vector<Record>& reading, bool is_rare) {
    Record record{.node = stamp.node,
                  .time = stamp.time,
                  .benchmark = gpu_health_monitor,
                  .metric = std::string(unhealthy_gpus_metric),
                  .unit = "count",
                  .better = Better::lower,
                  .cohort = stamp.cohort,
                  .run = stamp.run,
                  .versions = stamp.versions};
    if (health.unhealthy == 0) {
        if (!reading.empty()) return {};  // which settles an earlier fault by itself
        record.values = {0};
        return {record};
    }
    record.outcome = Outcome::failed;
    record.detail = health.detail;
    record.fault =
        is_rare ? FaultKind::lost : FaultKind::other;  // a fault of the plugin could be on every node
    record.action = Action::reset_gpu;
    const std::vector<std::string> hidden = agent::hidden_gpus(reading);
    if (hidden.size() != health.unhealthy) return {record};
    std::vector<Record> records;
    for (const std::string& gpu : hidden) records.emplace_back(record).device = gpu;
    return records;
}

}  // namespace fleetvet::fleet
