#pragma once

// The part of a preflight in which each node is measured by itself.

#include <map>
#include <string>
#include <vector>

#include "fleet/preflight/policy_overlay.hpp"

namespace fleetvet::fleet {

struct NodeTests {
    /// Of every node that was tried. One that lacks what the others had time for is at best inconclusive.
    Judgement judgement;

    std::map<std::string, std::vector<Record>> records;  ///< By node, oldest first.
    std::set<std::string> answering;                     ///< The nodes whose last agent ran to its end.
    std::set<std::string> stalled;        ///< Those that hung in a benchmark, and then finished it.
    std::vector<std::string> benchmarks;  ///< Those that counted, in the order of the run.
    std::vector<std::string> left_out;    ///< Those that there was no time for.
    std::map<std::string, std::vector<std::string>> warnings;  ///< Each with the nodes that it is about.
};

/// Runs the night's controller on `run_spec` until `end`. Each agent has a part of the time that is left, and
/// then reads its health, so a benchmark that hangs leaves the rest for the reruns.
[[nodiscard]] NodeTests test_nodes(history::Store& store, Launcher& launcher, const PreflightJob& job,
                                   RunSpec run_spec, PolicyOverlay& overlay, Moment end);

}  // namespace fleetvet::fleet
