#pragma once

// The runs in which `check` saw a wrong result. They wait on the node until a night takes them to the store.

#include <filesystem>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// `folder` is the node's own, here and below.
[[nodiscard]] std::filesystem::path wrong_results_file(const std::filesystem::path& folder);

/// Oldest first. Throws `Error` for a file that is damaged, or that another user could have written.
[[nodiscard]] std::vector<Record> read_wrong_results(const std::filesystem::path& folder);

/// Replaces those that wait. Throws `Error`.
void write_wrong_results(const std::filesystem::path& folder, const std::vector<Record>& records);

}  // namespace fleetvet::agent
