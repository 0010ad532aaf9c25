#pragma once

// Submitting the job that keeps a node for us.

#include "fleet/launchers/launcher.hpp"
#include "fleet/launchers/settings.hpp"
#include "fleet/launchers/slurm/allocation.hpp"

namespace fleetvet::fleet::slurm {

/// Which QOS may preempt is not ours to see. A site that names one for us vouches for it.
[[nodiscard]] bool may_preempt(const Node& node, const Partition& partition,
                               const EngineSettings::Slurm& settings, const Config& config);

/// As `choices_for`, with the most harmless first.
[[nodiscard]] std::vector<Choice> harmless_choices(const Dispatch& dispatch, const Node& node,
                                                   const EngineSettings::Slurm& settings,
                                                   const Config& config,
                                                   std::map<std::string, Capacity>& capacities);

/// Returns the job's id. Throws `Error` with sbatch's complaint.
[[nodiscard]] std::string submit_job(const std::string& name, const Dispatch& dispatch, const Node& node,
                                     const Choice& choice, const EngineSettings::Slurm& settings);

/// Whether sbatch failed over a full queue or a busy slurmctld, rather than over this job.
[[nodiscard]] bool may_pass(std::string_view complaint);

/// Whether a job that is pending for this reason will stay so.
[[nodiscard]] bool never_starts(std::string_view reason);

}  // namespace fleetvet::fleet::slurm
