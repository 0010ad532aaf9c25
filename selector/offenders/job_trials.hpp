#pragma once

// From jobs to trials: those jobs whose outcomes are separate evidence on their nodes.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/planning/finished_job.hpp"
#include "core/verdicts/roster.hpp"

namespace fleetvet::selector {

/// Jobs with their names turned into numbers, in order of their ends.
struct JobIndex {
    struct Job {
        Time start;
        Time end;
        FinishedJob::Outcome outcome{};
        std::uint32_t user = 0;
        std::uint32_t partition = 0;
        std::uint32_t size = 0;  ///< In nodes.
        std::uint32_t set = 0;   ///< Its nodes; only the failed one, where the scheduler names it.
    };

    std::vector<Job> jobs;
    std::vector<std::vector<std::uint32_t>> sets;
    std::vector<std::string> nodes;  ///< By their present names.
    std::size_t left_out = 0;        ///< The oldest jobs, beyond `max_job_places`.

    [[nodiscard]] std::span<const std::uint32_t> nodes_of(const Job& job) const { return sets[job.set]; }
};

/// Of the sum of the jobs' sizes. It bounds memory and time.
inline constexpr std::size_t max_job_places = 100'000'000;

/// `roster` gives the renamings. Throws `Error` for a bad host list.
[[nodiscard]] JobIndex index_jobs(std::span<const FinishedJob> jobs, const Roster& roster);

/// Node failures are also looked at alone: they are rare and no user's doing, so a few say much.
enum class FailureKind { any, node_failure };

struct JobTrial {
    const JobIndex::Job* job = nullptr;
    bool failed = false;
};

struct JobTrials {
    std::vector<JobTrial> trials;  ///< In order of their ends.
    std::size_t in_outages = 0;    ///< Jobs that ended when jobs were failing all over the fleet.
    std::size_t repeats = 0;       ///< Jobs that followed their user's failure there, or died with another.
};

/// `index` must outlive them.
[[nodiscard]] JobTrials trials_of(const JobIndex& index, FailureKind kind);

}  // namespace fleetvet::selector
