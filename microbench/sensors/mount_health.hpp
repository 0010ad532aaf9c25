#pragma once

#include <functional>
#include <string>
#include <vector>

#include "microbench/sensors/source.hpp"
#include "platform/devices/mounts.hpp"

namespace fleetvet::microbench::sensors {

/// What a filesystem says of itself. All is 0 where it does not tell.
struct MountUsage {
    int error = 0;  ///< The `errno` of the question.
    double used_bytes = 0;
    double free_bytes = 0;  ///< For a user other than root.
    double inodes = 0;
    double free_inodes = 0;
};

/// May block for good. Each call has a thread of its own, which can outlive the caller.
using MountProbe = std::function<MountUsage(const platform::Mount&)>;

/// Of the writable filesystems on the node's own disks. Throws `Error` if it has none.
[[nodiscard]] std::vector<Record> disk_records(const std::vector<platform::Mount>& mounts,
                                               const MountProbe& probe, Deadline deadline);

/// Of those that a server or a daemon stands behind. These only ever warn: one node cannot know whether all
/// the others see the same.
[[nodiscard]] std::vector<Record> shared_mount_records(const std::vector<platform::Mount>& mounts,
                                                       const MountProbe& probe, Deadline deadline);

}  // namespace fleetvet::microbench::sensors
