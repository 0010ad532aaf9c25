#include "platform/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::platform {
namespace {

/// Reading is enough to lock, so every user can. O_NONBLOCK is for a FIFO put in the file's place.
constexpr int lock_file_flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

/// Throws `Error` with the cause.
FileDescriptor open_lock_file(const std::filesystem::path& path, FileLock::Users users) {
    const mode_t mode = users == FileLock::Users::all ? 0644 : 0600;
    int fd = ::open(path.c_str(), lock_file_flags | O_CREAT | O_EXCL, mode);
    const bool made = fd >= 0;
    if (!made && errno == EEXIST) fd = ::open(path.c_str(), lock_file_flags);
    if (fd < 0) throw Error("{}", errno == ELOOP ? "it is a symbolic link" : last_system_error());
    FileDescriptor file(fd);
    struct stat status {};
    if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) throw Error("it is not a regular file");
    if (status.st_nlink > 1) throw Error("it is a hard link");
    if (made && ::fchmod(fd, mode) != 0) throw Error("{}", last_system_error());  // despite the umask
    return file;
}

}  // namespace

std::optional<FileLock> FileLock::take(const std::vector<std::filesystem::path>& files, Duration wait,
                                       Users users) {
    const auto end = std::chrono::steady_clock::now() + wait;
    FileLock lock;
    std::vector<std::string> causes;
    for (const std::filesystem::path& path : files) {
        try {
            FileDescriptor file = open_lock_file(path, users);
            while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
                if (errno != EWOULDBLOCK) throw Error("{}", last_system_error());
                if (std::chrono::steady_clock::now() >= end) return std::nullopt;
                if (!sleep_unless_interrupted(std::chrono::milliseconds{50})) return std::nullopt;
            }
            // Only this kind of lock can be seen without taking it. Where there is none, `is_held` says no.
            struct flock sign {
                .l_type = F_RDLCK
            };
            if (users == Users::all) ::fcntl(file.get(), F_OFD_SETLK, &sign);
            lock.held_.push_back(std::move(file));
        } catch (const Error& error) {
            causes.push_back(fmt::format("{}: {}", printable(path.native()), error.what()));
        }
    }
    if (lock.held_.empty()) {
        throw Error("cannot take a lock ({})", join(causes, "; "));
    }
    return lock;
}

bool FileLock::is_held(const std::vector<std::filesystem::path>& files) {
    return std::ranges::any_of(files, [](const std::filesystem::path& path) {
        const FileDescriptor file(::open(path.c_str(), lock_file_flags));
        struct flock sign {
            .l_type = F_WRLCK
        };
        return file && ::fcntl(file.get(), F_OFD_GETLK, &sign) == 0 && sign.l_type != F_UNLCK;
    });
}

}  // namespace fleetvet::platform
