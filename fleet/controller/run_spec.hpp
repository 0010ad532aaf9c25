#pragma once

// What nights, scans and repairs share in starting agents.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/remote/protocol.hpp"
#include "agent/suite/suite.hpp"
#include "fleet/dispatch/dispatcher.hpp"

namespace fleetvet::fleet {

struct NightProgress {
    std::size_t nodes = 0;
    std::size_t finished = 0;  ///< Nodes that have nothing to do at present.
    std::size_t running = 0;
    std::size_t waiting = 0;  ///< For the scheduler.
    std::size_t lost = 0;     ///< Among the finished: not free, unreachable or cut off.
};

/// What to measure, where and how.
struct RunSpec {
    std::vector<std::string> nodes;
    bool nodes_are_hosts = true;  ///< False where they all stand for this machine.
    agent::Suite suite;
    std::vector<std::string> only;
    std::map<std::string, std::vector<std::string>> parts;  ///< Nodes that have an `only` of their own.
    std::string cohort;
    std::string profile;
    std::string dir;
    std::string agent;  ///< The program's path on the nodes.
    DispatchLimits limits;

    /// Each is optional. The agents show their own progress if there is a `show`, which any thread may call.
    std::function<void(const NightProgress&)> on_progress;
    std::function<void(std::string_view line)> show;

    /// Optional. It is told how long each benchmark ran and in which boot, in the transaction that stores its
    /// results.
    std::function<void(const std::string& node, Duration took, const std::string& boot)> on_load;

    std::string spool;  ///< The name of the nodes' spool and its lock, if not the store's id.
};

/// Of an agent with a time limit, which learns from its heartbeat that the controller has gone.
inline constexpr std::chrono::milliseconds hurried_heartbeat{500};

/// Of any other: several fit into the silence after which an agent is given up.
[[nodiscard]] Duration heartbeat_for(const RunSpec& run_spec);

/// With no more agents at once than the launcher can run.
[[nodiscard]] DispatchLimits limits_through(Launcher& launcher, const RunSpec& run_spec);

/// Has the agent carry out `request` within its timeout. Throws `Error` if it is too long to be an argument.
[[nodiscard]] Dispatch dispatch_of(const agent::TaskRequest& request, const RunSpec& run_spec,
                                   Duration node_time);

}  // namespace fleetvet::fleet
