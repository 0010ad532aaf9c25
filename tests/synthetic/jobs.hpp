#pragma once

// Synthetic accounts of jobs: times and sizes come from a trace, and users, placement and failures are drawn.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/planning/finished_job.hpp"
#include "core/planning/scenario.hpp"

namespace fleetvet::testing {

struct PlantedOffender {
    std::size_t node = 0;
    double share = 0;  ///< Of its jobs, which it ends at a random point.
    double from_day = 0;
    double to_day = 1e6;
    FinishedJob::Outcome outcome = FinishedJob::Outcome::failed;
};

/// Users' jobs fail at rates that differ manyfold, and more if they are large or long. A fifth are stopped.
struct JobSite {
    std::size_t nodes = 64;
    std::size_t gpus_a_node = 8;  ///< Smaller jobs share a node, and larger ones take neighbours.
    std::size_t users = 40;       ///< Each keeps to a part of the fleet for half of their jobs.
    double hazard = 0.08;         ///< Of a small, short job of a usual user.
    std::vector<PlantedOffender> offenders;

    /// Adds users' bad days, retries, crash loops pinned to a node, failing arrays, a debug partition on the
    /// last two nodes, and outages of the fleet and of racks.
    bool has_distractions = false;
};

/// The nodes are n0, n1 and so on, and the trace begins at `log_start`.
[[nodiscard]] std::vector<FinishedJob> synthetic_jobs(std::span<const TraceJob> trace, const JobSite& site,
                                                      std::uint64_t seed);

/// Over 60 days, of 1 to 64 GPUs and mostly small.
[[nodiscard]] std::vector<TraceJob> drawn_trace(std::size_t jobs, std::uint64_t seed);

/// As `sacct -X -P` would print them.
[[nodiscard]] std::string sacct_text(std::span<const FinishedJob> jobs);

}  // namespace fleetvet::testing
