#pragma once

// What a site can set about admission, quarantine, repairs and scans.

#include <map>
#include <string>
#include <vector>

#include "core/base/time.hpp"
#include "core/results/fault.hpp"
#include "fleet/launchers/hold_limits.hpp"

namespace fleetvet::fleet {

struct AdmissionSettings {
    Duration expires = std::chrono::hours{24};  ///< How long a verdict answers for the node.
    Duration policy_expires =
        std::chrono::days{14};  ///< After it, the fleet may have moved: criteria condemn no node.
    Duration port_wait = std::chrono::minutes{2};  ///< For RDMA ports that are not active yet.

    Duration watch_timeout = std::chrono::seconds{10};  ///< Of each source of a passive reading.

    /// How long `watch` must have seen a fault that may be shared before it holds. It outlasts a switch's
    /// reboot.
    Duration shared_wait = std::chrono::minutes{10};
};

struct QuarantineSettings {
    bool act = false;    ///< Otherwise actions are only planned.
    std::string engine;  ///< Which holds nodes; empty for none.
    QuarantineLimits limits;
};

struct RepairSettings {
    /// The site's command for each action that has a step. An empty one stands for the built-in step.
    std::map<Action, std::vector<std::string>> steps;
    std::vector<std::string> ticket;
    std::size_t max_per_node = 3;                 ///< Steps in 24 hours. This and the next leave out tickets.
    std::size_t max_per_day = 20;                 ///< Steps in 24 hours, on all nodes together.
    Duration wait = std::chrono::minutes{10};     ///< For a node to be empty.
    Duration timeout = std::chrono::minutes{10};  ///< Of one command, or one GPU's reset.
    Duration reboot_wait = std::chrono::minutes{30};  ///< For a node to be back.

    [[nodiscard]] bool is_on() const { return !steps.empty() || !ticket.empty(); }
    [[nodiscard]] bool is_built_in(Action action) const {
        return steps.contains(action) && steps.at(action).empty();
    }
};

struct ScanSettings {
    std::string nightly = "auto";  ///< The mode of the nightly job's scan, "auto" or "none".
    std::string benchmark;         ///< Empty for the mode's usual one.
    std::map<std::string, std::string> parameters;
    std::string address = "{node}";  ///< By which its partners reach a node.
    std::size_t port = 18600;        ///< The first of as many as a probe has members.
    double oversubscription = 1;     ///< See `Scan`.
    Duration duration = std::chrono::seconds{3};
    Duration window = std::chrono::minutes{5};  ///< How long the first nodes wait for the last to come free.
};

}  // namespace fleetvet::fleet
