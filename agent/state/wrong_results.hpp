#pragma once

// The runs in which `check` saw a wrong result. They wait on the node until a night takes them to the store.

#include <filesystem>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// Those that wait, oldest first. `folder` is the node's own, here and below. Throws `Error` for a file that
/// is damaged, or that another user could have written.
[[nodiscard]] std::vector<Record> read_wrong_results(const std::filesystem::path& folder);

/// Replaces those that wait. Throws `Error`.
void write_wrong_results(const std::filesystem::path& folder, const std::vector<Record>& records);

/// A night has taken those that wait. They are kept aside, in place of any earlier ones. Throws `Error`.
void set_wrong_results_aside(const std::filesystem::path& folder);

/// Those, if a night took them after `time`, so that a policy of that time cannot know of them.
[[nodiscard]] std::vector<Record> wrong_results_taken_after(const std::filesystem::path& folder, Time time);

}  // namespace fleetvet::agent
