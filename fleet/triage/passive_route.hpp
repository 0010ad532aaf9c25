#pragma once

// Reaching nodes that a job has, without queueing for them or taking anything from it.

#include <memory>
#include <string>
#include <vector>

#include "fleet/launchers/launcher.hpp"

namespace fleetvet::fleet {

/// The nodes of a running job: Slurm's by its id, or the pods of Kubernetes as `Api::nodes_of_job` finds
/// them. Throws `Error`.
[[nodiscard]] std::vector<std::string> nodes_of_job(const std::string& via, const std::string& job,
                                                    const EngineSettings& engines);

/// Slurm's reaches a node by a step of `job`, or with none given, of a job that runs on it. That of
/// Kubernetes enters its pod of `fleetvet watch`. The other launchers queue nothing as they are. Throws
/// `Error`.
[[nodiscard]] std::unique_ptr<Launcher> make_passive_launcher(const std::string& via, const std::string& job,
                                                              const std::vector<std::string>& nodes,
                                                              const EngineSettings& engines);

}  // namespace fleetvet::fleet
