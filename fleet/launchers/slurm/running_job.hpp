#pragma once

// What a job that already runs has of each of its nodes.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fleet/launchers/slurm/cluster.hpp"
#include "fleet/launchers/slurm/steps.hpp"

namespace fleetvet::fleet::slurm {

/// One node of a job.
struct NodeShare {
    Route route;  ///< Its `cpus` are the fewest that the job has on any node of which it has only some.
    bool has_all_gpus = true;

    [[nodiscard]] bool is_whole() const { return !route.cpus && has_all_gpus; }
};

struct RunningJob {
    std::string id;
    std::map<std::string, NodeShare, NaturalLess> nodes;  ///< Of all components of a heterogeneous job.

    [[nodiscard]] std::vector<std::string> node_names() const;
};

/// The job that this process runs in, by its environment.
[[nodiscard]] std::optional<std::string> own_job_id();

/// `id` is a number, or an array's task as in 17_3. Throws `Error` unless such a job is running.
[[nodiscard]] RunningJob read_running_job(const std::string& id);

/// The first step of that, from the lines of `scontrol --details show job`. Every route has its `cpus`.
[[nodiscard]] RunningJob parse_running_job(const std::string& id, const std::vector<std::string>& lines);

/// The second step, from `scontrol show node`. Nodes that differ in their share of CPUs could not be
/// compared, so all that are shared are measured on the smallest.
void compare_with_nodes(RunningJob& job, const std::vector<Entity>& nodes);

}  // namespace fleetvet::fleet::slurm
