#include "fleet/triage/passive_route.hpp"

#include <set>

#include "core/base/hostlist.hpp"
#include "fleet/launchers/kubernetes/api.hpp"
#include "fleet/launchers/registry.hpp"
#include "fleet/launchers/slurm/step_launcher.hpp"

namespace fleetvet::fleet {
namespace {

class WatchPodLauncher final : public Launcher {
public:
    explicit WatchPodLauncher(const EngineSettings& engines) : api_(engines) {}

    /// Each is a kubectl of its own, and a stream through the API server.
    [[nodiscard]] std::size_t default_fan_out() const override { return 64; }
    void clean_up() override {}

    std::vector<QueueStatus> poll(std::span<const Dispatch> dispatches) override {
        std::vector<QueueStatus> turns(dispatches.size());
        for (std::size_t i = 0; i < turns.size(); ++i) {
            if (!pods_.contains(dispatches[i].node))
                turns[i] = {QueueStatus::State::refused, "it runs no pod of the DaemonSet fleetvet-watch"};
        }
        return turns;
    }

    std::string run(const Dispatch& dispatch, const platform::ProcessListener& listener) override {
        return carry_agent(api_.exec_command(pods_.at(dispatch.node), dispatch.command), dispatch, listener);
    }

private:
    kubernetes::Api api_;
    const std::map<std::string, std::string> pods_ = api_.watch_pods();
};

/// As one job. Of several on a node, one that has all of its GPUs can read them all.
slurm::RunningJob jobs_on(const std::vector<std::string>& nodes) {
    slurm::RunningJob all{.id = "any that runs; use --via ssh for it"};
    for (const std::string& line : slurm::call({"squeue", "--noheader", "--states=RUNNING", "--format=%A",
                                                "--nodelist=" + compress_hostlist(nodes)})) {
        for (const auto& [node, share] : slurm::read_running_job(std::string(trim(line))).nodes) {
            const auto [known, is_new] = all.nodes.try_emplace(node, share);
            if (share.route.gpus > known->second.route.gpus) known->second = share;
        }
    }
    return all;
}

}  // namespace

std::vector<std::string> nodes_of_job(const std::string& via, const std::string& job,
                                      const EngineSettings& engines) {
    return via == kubernetes_launcher().name ? kubernetes::Api(engines).nodes_of_job(job)
                                             : slurm::read_running_job(job).node_names();
}

std::unique_ptr<Launcher> make_passive_launcher(const std::string& via, const std::string& job,
                                                const std::vector<std::string>& nodes,
                                                const EngineSettings& engines) {
    if (via == slurm_launcher().name)
        return slurm::make_step_launcher(job.empty() ? jobs_on(nodes) : slurm::read_running_job(job));
    if (via == kubernetes_launcher().name) return std::make_unique<WatchPodLauncher>(engines);
    return find_launcher(via).make(engines);
}

}  // namespace fleetvet::fleet
