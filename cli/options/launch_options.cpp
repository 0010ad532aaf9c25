#include "cli/options/launch_options.hpp"

#include "agent/suite/shipped.hpp"
#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/launchers/registry.hpp"
#include "history/ledger/nights.hpp"

namespace fleetvet::cli {

namespace fs = std::filesystem;

void LaunchOptions::declare_launch(Options& options) {
    options.text("--via", "LAUNCHER", via,
                 "How to reach the nodes: " + join(fleet::launcher_names(), ", ") +
                     " (default: the config's, or local)");
    nodes.declare(options);
    options.text("--agent", "PATH", program, "Where fleetvet is on the nodes (default: where it is here)");
    options.flag("--wake", wake, "Start the nodes that Slurm has powered down; without it, they are skipped");
}

std::optional<fleet::slurm::RunningJob> LaunchOptions::take_own_job(std::size_t min_nodes) {
    const std::optional<std::string> id = fleet::slurm::own_job_id();
    const std::string slurm = fleet::slurm_launcher().name;
    const bool by_steps = via.empty() || via == slurm;
    const bool lacks_nodes = nodes.is_empty() && !by_steps && kind().reaches_hosts && !kind().all_nodes;
    if (!id || (!by_steps && !lacks_nodes)) return std::nullopt;
    fleet::slurm::RunningJob job;
    try {
        job = fleet::slurm::read_running_job(*id);
    } catch (const Error& error) {
        // Without the job, a command that names no nodes would take the whole cluster.
        if (!nodes.is_empty()) return std::nullopt;
        throw EngineError("SLURM_JOB_ID is set, but {}; unset it, or give --nodes", error.what());
    }
    if (job.nodes.size() < min_nodes) return std::nullopt;
    if (nodes.is_empty()) nodes.lists = {compress_hostlist(job.node_names())};
    if (!by_steps) return std::nullopt;
    via = slurm;
    return job;
}

void LaunchOptions::take_defaults(const Config& config, const AgentOptions& agent) {
    if (via.empty()) via = config.nightly.via;
    if (via.empty() && !nodes.is_empty())
        throw Error("say how the nodes are reached, with --via {}", join(fleet::launcher_names(), "|"));
    if (via.empty()) via = fleet::local_launcher().name;
    // This machine's results must not be stored under the names of a fleet that the config reaches otherwise.
    const bool is_configs_fleet = kind().reaches_hosts || (via == config.nightly.via && agent.node.empty());
    if (is_configs_fleet && nodes.is_empty()) nodes.lists = config.nightly.nodes;
    if (is_configs_fleet && program.empty()) program = config.nightly.agent;
    if (nodes.is_empty() && agent.node.empty() && !config.nightly.nodes.empty()) {
        print_warning(config.nightly.via.empty()
                          ? "only this machine is measured; the config's `nodes` need a `via` beside them"
                          : "only this machine is measured; the config's `nodes` are for --via " +
                                config.nightly.via);
    }
    if (wake && via != fleet::slurm_launcher().name)
        throw Error("--via {} cannot wake a node; --wake takes --via slurm", via);
    if (program.starts_with('-'))
        throw Error("--agent {} would be taken for an option; give its whole path", quoted(program));
}

void LaunchOptions::warn_unless_hosts() const {
    if (!kind().reaches_hosts)
        print_warning(fmt::format("with --via {}, every one of the nodes is this machine", via));
}

fleet::EngineSettings LaunchOptions::engines(const Config& config, history::Store& store) const {
    fleet::EngineSettings settings = config.engines;
    if (!nodes.partition.empty()) settings.slurm.partition = nodes.partition;
    settings.slurm.wake = settings.slurm.wake || wake;
    settings.store_id = store_id(store);
    return settings;
}

fleet::RunSpec LaunchOptions::run_spec(const AgentOptions& agent, const Config& config,
                                       const fleet::EngineSettings& engines) const {
    const agent::AgentSettings settings = agent.settings(config);
    const bool local = !kind().reaches_hosts;
    if (!local && !agent.node.empty())
        throw Error("--node names this machine; the fleet's nodes are given with --nodes");
    const std::string profile = agent.profile_name(config);
    return {.nodes = local && nodes.is_empty() ? std::vector{settings.node} : nodes.resolve(via, engines),
            .nodes_are_hosts = !local,
            .suite = agent.load(config, "full"),
            .only = settings.only,
            .cohort = settings.cohort,
            .profile = agent::is_config_path(profile) ? fs::absolute(profile).string() : profile,
            .dir = settings.dir.empty() ? "" : fs::absolute(settings.dir).string(),
            .agent = !program.empty()        ? program
                     : !kind().agent.empty() ? kind().agent
                                             : fs::read_symlink("/proc/self/exe").string(),
            .limits = {.silence = config.nightly.silence}};
}

platform::FileLock lock_controller(const history::Store& store, Duration wait) {
    const std::vector<fs::path> file{controller_lock_file(store)};
    std::optional<platform::FileLock> lock = platform::FileLock::take(file, {});
    if (!lock && wait > Duration::zero()) {
        print_note(
            fmt::format("Waiting up to {} for the lock of another `fleetvet nightly`, `scan` or `accept`",
                        format_duration(wait)));
        lock = platform::FileLock::take(file, wait);
    }
    if (!lock) {
        throw Error(
            "another `fleetvet nightly`, `scan` or `accept` is using the store {}; wait for it with --wait "
            "1h, "
            "or end it",
            store.path().string());
    }
    return std::move(*lock);
}

}  // namespace fleetvet::cli
