#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/storage_target.hpp"

namespace fleetvet::platform {

struct Mount {
    std::string point;
    std::string type;    ///< "ext4", "nfs4", "fuse.rclone".
    std::string device;  ///< "259:2". The mounts of one filesystem share it.
    bool is_read_only = false;
    bool is_frozen = false;  ///< Mounted for writing, but its filesystem takes no writes, as after an error.

    /// Whether a server or a daemon stands behind it. Any call on such a mount may block for good.
    [[nodiscard]] bool is_remote() const;
};

/// Reads the text of /proc/self/mountinfo.
[[nodiscard]] std::vector<Mount> parse_mounts(std::string_view mountinfo);

/// The mount that holds `path`, which need not exist. It never touches a remote mount, so it cannot hang on
/// one; symbolic links are followed only up to there.
[[nodiscard]] Mount mount_of(const std::filesystem::path& path);

/// What the suite says, or else whether it is S3 or lies on a remote mount of this machine.
[[nodiscard]] bool is_shared(const StorageTarget& target);

}  // namespace fleetvet::platform
