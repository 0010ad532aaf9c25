#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/base/time.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {

/// Keeps two processes, of any users, from doing one thing at once. It ends with its process, however
/// that ends. The files are never written to, and a symbolic link is never followed.
class FileLock {
public:
    /// Who may open a file that is made here, and so hold the lock against the rest.
    enum class Users { all, this_one };

    /// Locks each of `files` that can be opened. Gives nothing if another process holds one for all of
    /// `wait`, or on an interruption. Throws `Error` if none can be opened.
    [[nodiscard]] static std::optional<FileLock> take(const std::vector<std::filesystem::path>& files,
                                                      Duration wait, Users users = Users::all);

    /// Whether a process has any of `files` now. It takes no lock, so it cannot be in the way of one that
    /// starts.
    [[nodiscard]] static bool is_held(const std::vector<std::filesystem::path>& files);

private:
    std::vector<FileDescriptor> held_;
};

}  // namespace fleetvet::platform
