#pragma once

// What the fleet job's benchmarks have cost, and which defects they found.

#include <cstdint>
#include <string>
#include <vector>

#include "core/planning/plan.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Counts one run of a benchmark on one node.
void add_benchmark_run(Store& store, std::int64_t night, const std::string& suite,
                       const std::string& benchmark, Duration took);

/// Whether `defect` is the node's last found defect again: a benchmark found both, and no night that has
/// finished since passed the node.
[[nodiscard]] bool is_known_defect(Store& store, const FoundDefect& defect);

/// Keeps it, unless it is known.
void add_found_defect(Store& store, std::int64_t night, const FoundDefect& defect);

/// Oldest first.
[[nodiscard]] std::vector<FoundDefect> found_defects(Store& store, Time since = Time::min(),
                                                     Time until = Time::max());

/// Every benchmark that ran or found a defect in that time, by name. With a `suite`, only its runs count.
[[nodiscard]] std::vector<BenchmarkYield> benchmark_yields(Store& store, Time since = Time::min(),
                                                           Time until = Time::max(),
                                                           const std::string& suite = "");

}  // namespace fleetvet::history
