#pragma once

// Users' jobs, as imported from the scheduler's accounts.

#include <span>
#include <vector>

#include "core/planning/finished_job.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Stores them, all or none, and returns how many were new. Those with the same id, end and nodes are one.
std::size_t add_jobs(Store& store, std::span<const FinishedJob> jobs);

/// Where the `offender_window` begins that ends with the last job up to `until`.
[[nodiscard]] Time start_of_offender_window(Store& store, Time until);

/// Those that ended in that time, in order. Their nodes have the names that they had then.
[[nodiscard]] std::vector<FinishedJob> load_jobs(Store& store, Time since, Time until);

/// Returns how many ended in that time. It only counts them in a dry run.
std::size_t delete_jobs(Store& store, Time since, Time until, bool dry_run);

}  // namespace fleetvet::history
