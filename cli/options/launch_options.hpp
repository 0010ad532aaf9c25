#pragma once

// What the commands that start agents on other nodes have in common.

#include <optional>
#include <string>

#include "cli/options/agent_options.hpp"
#include "cli/options/node_sets.hpp"
#include "fleet/controller/controller.hpp"
#include "fleet/launchers/registry.hpp"
#include "fleet/launchers/slurm/running_job.hpp"
#include "platform/file_lock.hpp"

namespace fleetvet::cli {

struct LaunchOptions {
    std::string via;
    NodeOptions nodes;
    std::string program;
    bool wake = false;

    /// --via, the nodes, --agent and --wake.
    void declare_launch(Options& options);

    /// Inside a Slurm job of at least `min_nodes`, its nodes are meant unless others are named or --via is of
    /// another engine, and Slurm reaches them unless --via says otherwise. Returns that job if Slurm does. It
    /// goes before `take_defaults`.
    std::optional<fleet::slurm::RunningJob> take_own_job(std::size_t min_nodes);

    /// From the config's `nightly`. Throws `Error` if nodes are given and no way to reach them.
    void take_defaults(const Config& config, const AgentOptions& agent);

    /// The launcher that --via names. Throws `Error` if there is none.
    [[nodiscard]] fleet::LauncherKind kind() const { return fleet::find_launcher(via); }

    /// Warns if the launcher takes every node for this machine.
    void warn_unless_hosts() const;

    /// With the site's settings for the engines, marked as the store's.
    [[nodiscard]] fleet::EngineSettings engines(const Config& config, history::Store& store) const;

    /// All but its limits of fan-out and window.
    [[nodiscard]] fleet::RunSpec run_spec(const AgentOptions& agent, const Config& config,
                                          const fleet::EngineSettings& engines) const;
};

/// One controller works from a store at a time. Throws `Error` if another does for all of `wait`.
[[nodiscard]] platform::FileLock lock_controller(const history::Store& store, Duration wait);

}  // namespace fleetvet::cli
