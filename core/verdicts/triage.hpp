#pragma once

// Who slows a running job.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fleetvet::inline core {

/// A rank, a node, or a part of the network.
struct Suspect {
    std::optional<std::int64_t> rank;
    std::string node;                 ///< Empty if it is not known.
    std::vector<std::int64_t> ranks;  ///< The slow ranks of a node that is slow as a whole.
    std::string part;                 ///< A switch or its uplinks,
    std::vector<std::string> nodes;   ///< and the job's nodes under it.

    /// How much longer it takes than its peers for the same work: 0.1 for 10%. None if nothing measures that.
    std::optional<double> slowdown;
    std::string message;
    std::vector<std::string> evidence;
    bool is_of_network = false;  ///< Its evidence is about ports, cables or switches.
    std::string scanned_with;    ///< The benchmark, if a stored scan has blamed it.
    std::string confirm;         ///< A line for the shell.
};

struct Triage {
    std::vector<Suspect> suspects;    ///< Worst first.
    std::vector<std::string> uneven;  ///< How the job's own work is out of balance.
    std::vector<std::string> doubts;  ///< What the data cannot tell. With any, the job is not cleared.
    std::vector<std::string> notes;

    std::size_t ranks = 0;
    std::size_t steps = 0;
    std::size_t groups = 0;            ///< Of ranks that do the same work.
    std::optional<double> detectable;  ///< The slowdown from which any rank that was compared is named.
    std::vector<std::string> waiting_ops;
    std::vector<std::string> nodes_timed;  ///< Those that the timings would name if they were slow.

    std::vector<std::string> nodes_read;
    std::vector<std::string> nodes_unread;
};

}  // namespace fleetvet::inline core
