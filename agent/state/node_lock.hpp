#pragma once

// The lock that keeps two runs from measuring one node at once.

#include "platform/file_lock.hpp"

namespace fleetvet::agent {

/// $FLEETVET_LOCK, or else fleetvet.lock in each of /run, /run/lock and /tmp. No user can plant or remove the
/// first, but only root can make it; on some systems the same holds for the second; and a scheduler may give
/// each job its own third.
[[nodiscard]] std::vector<std::filesystem::path> node_lock_files();

/// As `FileLock::take`, on `files` or else on those above.
[[nodiscard]] std::optional<platform::FileLock> take_node_lock(
    Duration wait, const std::vector<std::filesystem::path>& files = {});

}  // namespace fleetvet::agent
