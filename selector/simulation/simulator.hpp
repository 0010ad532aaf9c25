#pragma once

// One run of a cluster under one policy, by discrete events. docs/how-it-works/simulator.md gives its rules.

#include "selector/simulation/fault_source.hpp"
#include "selector/simulation/job_queue.hpp"
#include "selector/simulation/validation_policy.hpp"

namespace fleetvet::selector {

/// The times are node time. The first three are counted by job and the others by node, and together they are
/// all the time that there was.
struct RunTotals {
    Duration useful{};  ///< Work that was kept, at healthy nodes' pace, with that of jobs still running at
                        ///< the end.
    Duration lost{};    ///< Work since the last checkpoint, and restarts.
    Duration slowed{};  ///< By which jobs took longer for their slowest members.
    Duration validating{};
    Duration waiting{};  ///< For the job's other nodes to end their validation.
    Duration out{};      ///< Awaiting a repair or a spare.
    Duration idle{};

    std::size_t incidents = 0;  ///< That broke a job.
    std::size_t preempted = 0;
    std::size_t slow_found = 0;
    std::size_t false_alarms = 0;
    std::size_t node_starts = 0;  ///< The nodes of all starts and restarts.

    /// Of the time that was not idle. Idle time says more of the queue than of the policy.
    [[nodiscard]] double share_of_busy(Duration part) const;
    [[nodiscard]] double goodput() const { return share_of_busy(useful); }

    bool operator==(const RunTotals&) const = default;
};

/// With `ideal`, no fault ever comes, and no node is slow.
[[nodiscard]] RunTotals simulate(const Scenario& scenario, JobQueue queue, const FaultSource& faults,
                                 ValidationPolicy& policy, bool ideal = false);

}  // namespace fleetvet::selector
