#include "fleet/controller/proxy_records.hpp"

#include <algorithm>

#include "core/results/monitors.hpp"
#include "fleet/dispatch/engine_health.hpp"

namespace fleetvet::fleet {
namespace {

/// It is never a `timeout`, which could come to count against the node.
void add_unmeasured(const Task& task, Record stamp, SnapshotBuilder& results) {
    stamp.outcome = task.state == Task::State::not_free ? Outcome::busy : Outcome::error;
    stamp.detail = task.detail;
    for (const std::string& name : task.remaining()) {
        stamp.benchmark = name;
        if (!is_monitor(name)) results.add(stamp);
    }
}

}  // namespace

void ProxyRecords::add_engine_health(const Record& stamp, const std::vector<Record>& reading,
                                     SnapshotBuilder& results) const {
    const std::optional<EngineGpuHealth> health = launcher_.gpu_health(stamp.node);
    if (!health) return;
    const bool is_rare = health->unhealthy > 0 && are_most_gpus_healthy();
    for (Record& record : engine_health_records(*health, stamp, reading, is_rare))
        results.add(std::move(record));
}

void ProxyRecords::complete(Task& task, const Record& stamp, SnapshotBuilder& results) const {
    add_unread_gpus(task, stamp, results);
    if (task.state == Task::State::done) {
        add_lost_cards(task, stamp, results);
    } else {
        add_unmeasured(task, stamp, results);
    }
}

/// By node, and by the engine's word, which busy nodes have too though they leave no record of it.
bool ProxyRecords::are_most_gpus_healthy() const {
    std::ptrdiff_t lead = 0;
    for (const std::string& node : hosts_) {
        if (const auto health = launcher_.gpu_health(node)) lead += health->unhealthy == 0 ? 1 : -1;
    }
    return lead > 0;
}

/// The engine's word stands in for a reading of the GPUs that never came, as from a node that stays busy.
/// That they are healthy counts only where an agent has run and found none to read.
void ProxyRecords::add_unread_gpus(Task& task, const Record& stamp, SnapshotBuilder& results) const {
    const std::optional<EngineGpuHealth> health = launcher_.gpu_health(task.node);
    if (!health || (health->unhealthy == 0 && task.state != Task::State::done) ||
        std::ranges::count(task.remaining(), gpu_health_monitor) == 0)
        return;
    add_engine_health(stamp, {}, results);
    task.measured.emplace_back(gpu_health_monitor);
}

/// An agent says nothing of RDMA on a node that has no card. Where there were some, their last reading would
/// go on vouching for them.
void ProxyRecords::add_lost_cards(Task& task, Record stamp, SnapshotBuilder& results) const {
    if (!ports_.used_by_node().contains(task.node) ||
        std::ranges::count(task.remaining(), rdma_health_monitor) == 0)
        return;
    stamp.benchmark = rdma_health_monitor;
    stamp.outcome = Outcome::unsupported;
    stamp.detail = "this node has no RDMA card";
    task.measured.push_back(stamp.benchmark);
    results.add(std::move(stamp));
}

}  // namespace fleetvet::fleet
