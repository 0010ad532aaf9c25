#pragma once

// The table of engines. Adding one is a file with its functions, and a line in registry.cpp.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/launchers/drainer.hpp"
#include "fleet/launchers/launcher.hpp"

namespace fleetvet::fleet {

[[nodiscard]] std::vector<std::string> launcher_names();
[[nodiscard]] std::vector<std::string> drainer_names();

/// Throws `Error` for an unknown name.
[[nodiscard]] LauncherKind find_launcher(std::string_view name);

/// Throws `Error` for an unknown name, or for settings that the engine cannot work with.
[[nodiscard]] std::unique_ptr<Drainer> make_drainer(std::string_view name, const EngineSettings& settings);

[[nodiscard]] LauncherKind local_launcher();
[[nodiscard]] LauncherKind ssh_launcher();
[[nodiscard]] LauncherKind mpi_launcher();
[[nodiscard]] LauncherKind slurm_launcher();
[[nodiscard]] LauncherKind kubernetes_launcher();

[[nodiscard]] std::unique_ptr<Drainer> slurm_drainer(const EngineSettings& settings);
[[nodiscard]] std::unique_ptr<Drainer> command_drainer(const EngineSettings& settings);
[[nodiscard]] std::unique_ptr<Drainer> kubernetes_drainer(const EngineSettings& settings);

/// The nodes that match a label selector; all of them if it is empty.
[[nodiscard]] std::vector<std::string> kubernetes_nodes(const EngineSettings& settings,
                                                        const std::string& selector);

/// The nodes of `settings.slurm.partition`, or of every partition, in natural order. Throws `Error` for none.
[[nodiscard]] std::vector<std::string> slurm_nodes(const EngineSettings& settings);

}  // namespace fleetvet::fleet
