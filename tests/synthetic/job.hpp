#pragma once

// A synthetic synchronous job, and ways to alter any job's timings.

#include <cstdint>
#include <map>
#include <string>

#include "core/results/job_timings.hpp"
#include "core/verdicts/triage.hpp"

namespace fleetvet::testing {

/// Each step, every rank runs `forward` and `backward` for each micro-batch, and then waits in `all_reduce`
/// until the last has arrived. Spreads are standard deviations of logarithms.
struct SyntheticJob {
    std::size_t ranks = 16;
    std::size_t steps = 20;
    std::size_t micro_batches = 1;
    std::size_t stages = 1;          ///< Blocks of ranks. The last has the output layer too.
    std::size_t ranks_per_node = 0;  ///< With 0, no node is named.
    double device_spread = 0.005;
    double call_spread = 0.01;
    double length_spread = 0;            ///< Of a micro-batch's work, to the long side only.
    double pause_chance = 0;             ///< That a rank loses half a step's work, or more, in a step.
    double transfer = 0.2;               ///< The collective's own time, where a step's work is 1.
    std::map<std::size_t, double> slow;  ///< A factor, by rank.
    std::uint64_t seed = 1;

    [[nodiscard]] JobTimings timings() const;
};

/// Stretches the calls of one rank, given by its place, whose operation's name has `part` in it.
void stretch(JobTimings& timings, std::size_t rank, double factor, std::string_view part);

[[nodiscard]] JobTimings without_stages(JobTimings timings);
[[nodiscard]] JobTimings with_ops_renamed(JobTimings timings);
[[nodiscard]] JobTimings with_only_ops(JobTimings timings, std::string_view part);

/// One row for each rank, step and operation.
[[nodiscard]] JobTimings with_calls_summed(JobTimings timings);

[[nodiscard]] std::string to_table(const JobTimings& timings);

/// The suspects in their order, as in "3 n2 7".
[[nodiscard]] std::string names_in(const Triage& triage);

}  // namespace fleetvet::testing
