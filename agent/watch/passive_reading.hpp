#pragma once

// One reading of a node's health that is safe beside a job: it takes no lock of the node's, makes no CUDA
// context, and adds no load.

#include <set>
#include <string>
#include <vector>

#include "agent/agent.hpp"
#include "agent/state/watch_state.hpp"

namespace fleetvet::agent {

struct PassiveReading {
    Time time = unknown_time;
    std::string cohort;

    /// Those of `gpu-health`, `rdma-health` and `gpu-xid`, stamped as a run's are. A counter has its growth
    /// since the reading before. A source that hangs or is busy has a record that says so.
    std::vector<Record> records;

    /// The GPUs' gauges of load, and the totals of all counters, as the sources gave them.
    std::vector<Record> samples;

    std::set<std::string> gpus;  ///< Their addresses on the PCI bus.
    std::vector<std::string> warnings;
};

/// Each source has until `timeout`. NVML is left alone while a run or a reset of ours has the node, since it
/// would be in their way, and they read it themselves. `settings` names the node and its state folder, and
/// the caller holds `lock_watch`. The node should still have the GPUs and the ports of `seen`.
[[nodiscard]] PassiveReading read_passively(const AgentSettings& settings, const WatchState& seen,
                                            Duration timeout);

/// The records of a reading that lasts `span`, for someone else than `watch`: it writes nothing, and takes no
/// lock. Counters have their growth over that time, and each gauge of a GPU's load has several values.
[[nodiscard]] std::vector<Record> read_as_guest(const AgentSettings& settings, Duration span);

}  // namespace fleetvet::agent
