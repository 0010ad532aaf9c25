#pragma once

#include <string>

#include "core/base/time.hpp"

namespace fleetvet::inline core {

/// One run of a user's job, as the scheduler accounted for it. A job that was requeued has several.
struct FinishedJob {
    /// The store keeps their numbers. The later says more against the nodes.
    enum class Outcome {
        completed,
        stopped,  ///< Cancelled, timed out, preempted or out of memory: neither a success nor the nodes'
                  ///< doing.
        failed,
        node_failure,
    };

    std::string id;
    std::string user;  ///< It and the partition may be empty.
    std::string partition;
    std::string nodes;        ///< A host list.
    std::string failed_node;  ///< Where the scheduler says which node failed.
    Time start = unknown_time;
    Time end = unknown_time;
    Outcome outcome = Outcome::completed;

    bool operator==(const FinishedJob&) const = default;
};

/// Repeat offenders are sought among the jobs of so many days up to the newest.
inline constexpr std::chrono::days offender_window{90};

}  // namespace fleetvet::inline core
