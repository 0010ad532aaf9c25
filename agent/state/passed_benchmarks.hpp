#pragma once

// When `check --for` last passed each benchmark as a part of the suite, kept on the node. It vouches for
// nothing, and only spares the next job a benchmark that has just run.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "core/base/time.hpp"

namespace fleetvet::agent {

using PassedBenchmarks = std::map<std::string, Time>;

/// None if the text is damaged, so that they run again.
[[nodiscard]] PassedBenchmarks parse_passed_benchmarks(std::string_view json);

/// `folder` is the node's own. None, too, if the file cannot be read or trusted.
[[nodiscard]] PassedBenchmarks read_passed_benchmarks(const std::filesystem::path& folder);

/// Throws `Error`.
void write_passed_benchmarks(const std::filesystem::path& folder, const PassedBenchmarks& passed);

}  // namespace fleetvet::agent
