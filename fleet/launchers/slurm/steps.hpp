#pragma once

// Running an agent as a step of the job that keeps its node.

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <string>

#include "fleet/launchers/slurm/config.hpp"

namespace fleetvet::fleet::slurm {

inline constexpr std::size_t default_steps_at_once = 256;

/// As many as SrunPortRange has ports for.
[[nodiscard]] std::size_t max_steps_at_once(const Config& config);

/// How a granted node is reached, and what the agent has there.
struct Route {
    std::string job;  ///< Empty for SSH.
    std::int64_t gpus = 0;
    std::optional<std::int64_t> cpus;  ///< Nothing for all.
    std::string component;             ///< Of a heterogeneous job; empty for any other.

    /// The job's GPUs were not asked for by node. Slurm then refuses a --gres above their mean, and takes
    /// --gpus, which not every kind of cluster does.
    bool counts_gpus_in_all = false;
};

/// Any number of threads may use it.
class StepRunner {
public:
    /// As `Launcher::run`. Throws `NotStarted` while srun finds no free port and there is hope of one.
    [[nodiscard]] std::string run(const Route& route, const Dispatch& dispatch,
                                  const platform::ProcessListener& listener);

    /// Whether the node's last step found no free port.
    [[nodiscard]] bool lacks_ports(const std::string& node) const;

    /// Of a node whose job runs. It waits while it is too early for another try at the ports.
    [[nodiscard]] QueueStatus turn_of(const std::string& node) const;

private:
    using Clock = std::chrono::steady_clock;

    struct Shortage {
        Clock::time_point since = Clock::now();
        Clock::time_point next_try;
        std::chrono::milliseconds longest_pause{1000};
    };

    void note_output(const std::string& node);

    /// Returns false once it is time to give up.
    [[nodiscard]] bool plan_retry(const Dispatch& dispatch);

    mutable std::mutex mutex_;
    std::map<std::string, Shortage> shortages_;
    Clock::time_point last_heard_;  ///< From any agent. Its step has ports that will come free.
    std::minstd_rand random_{std::random_device{}()};
};

}  // namespace fleetvet::fleet::slurm
