#pragma once

// What Slurm's `sacct` prints. docs/how-it-works/offenders.md says which of its options matter.

#include <string>
#include <string_view>
#include <vector>

#include "core/planning/finished_job.hpp"
#include "formats/results/import_options.hpp"

namespace fleetvet::formats {

inline constexpr std::string_view sacct_format = "sacct";

/// What messages advise.
inline constexpr std::string_view sacct_command =
    "TZ=UTC sacct -a -D -X -P -S now-90days -o JobID,User,Partition,State,Start,End,NodeList";

/// A file with more is refused. So is one whose different host lists name over 20 times as many nodes in all.
inline constexpr std::size_t max_sacct_jobs = 10'000'000;

struct SacctReading {
    std::vector<FinishedJob> jobs;  ///< Without their steps. The parts of a heterogeneous job are one.
    std::size_t unfinished = 0;     ///< Pending, running, or ended before they began. Left out.
    Reading notes;                  ///< Its warnings and bad rows.
};

[[nodiscard]] bool looks_like_sacct(std::string_view text);

/// Takes parsable output and that of fixed width. A bad row is noted and left out. What makes the whole file
/// unreadable throws `Error`.
[[nodiscard]] SacctReading read_sacct(std::string_view text, const std::string& file,
                                      DateOrder date_order = DateOrder::unknown);

}  // namespace fleetvet::formats
