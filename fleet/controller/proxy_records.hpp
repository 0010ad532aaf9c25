#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/planning/night.hpp"
#include "core/results/snapshot.hpp"
#include "fleet/launchers/launcher.hpp"
#include "validator/detect/unused_ports.hpp"

namespace fleetvet::fleet {

/// The records that the controller writes for a node, of what its agent did not or could not say. Each takes
/// the node, cohort, run and time of a `stamp`.
class ProxyRecords {
public:
    /// `hosts` are the nodes of the run, and `ports` those that were in use before it.
    ProxyRecords(const Launcher& launcher, const std::set<std::string>& hosts, validator::PortUse ports)
        : launcher_(launcher), hosts_(hosts), ports_(std::move(ports)) {}

    /// The engine's word on the GPUs, if it has one, beside the agent's `reading` of them.
    void add_engine_health(const Record& stamp, const std::vector<Record>& reading,
                           SnapshotBuilder& results) const;

    /// Answers for what a task has ended without, so that no older result is taken for tonight's. A monitor
    /// that it answers for joins `task.measured`.
    void complete(Task& task, const Record& stamp, SnapshotBuilder& results) const;

private:
    [[nodiscard]] bool are_most_gpus_healthy() const;
    void add_unread_gpus(Task& task, const Record& stamp, SnapshotBuilder& results) const;
    void add_lost_cards(Task& task, Record stamp, SnapshotBuilder& results) const;

    const Launcher& launcher_;
    const std::set<std::string>& hosts_;
    validator::PortUse ports_;
};

}  // namespace fleetvet::fleet
