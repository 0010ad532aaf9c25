#pragma once

// Reaching the nodes of a job that already runs, by steps of it. That takes no new job and no root, and works
// from outside the job for its owner and for Slurm's administrators.

#include <memory>

#include "fleet/launchers/slurm/running_job.hpp"

namespace fleetvet::fleet::slurm {

/// Each step overlaps the job's own, and has all that the job has of its node. Any other node is refused.
[[nodiscard]] std::unique_ptr<Launcher> make_step_launcher(RunningJob job);

/// For a controller that is itself in the job `id`: a second job would wait in vain for that one's nodes.
/// They are reached by steps, and all others by `queueing`. Where the job shares a node, or runs the
/// controller on it, only the network is tested, as the node's speed would not be its own.
[[nodiscard]] std::unique_ptr<Launcher> with_steps_of(const std::string& id,
                                                      std::unique_ptr<Launcher> queueing);

}  // namespace fleetvet::fleet::slurm
