#include "microbench/storage/volume/fault.hpp"

#include <cerrno>
#include <system_error>

#include "core/base/text.hpp"
#include "platform/devices/mounts.hpp"

namespace fleetvet::microbench::storage {
namespace {

std::pair<Outcome, std::string_view> meaning_of(int code, std::string_view path) {
    switch (code) {
        case ENOSPC:
        case EDQUOT: return {Outcome::error, "the disk or the quota is full: free some space"};
        case EROFS:
            return {Outcome::error, "if it is not meant to be, look for disk errors in the kernel log"};
        case EACCES: return {Outcome::error, "give the agent's user access to it"};
        case ENOENT: return {Outcome::error, "check that it exists and is mounted"};
        case ENOTDIR: return {Outcome::error, "a target is a folder, never a file or a raw device"};
        case EFBIG: return {Outcome::error, "raise `ulimit -f`, or lower the size"};
        case ESTALE:
        case ENOTCONN: return {Outcome::error, "the mount has lost its server or daemon: mount it again"};
        case EPERM:
        case ESPIPE:
        case ENOSYS:
        case EOPNOTSUPP: return {Outcome::unsupported, "this file system does not allow that"};
        case EIO:
        case EUCLEAN:
        case EBADMSG:
        case ENODATA:
            if (platform::mount_of(path).is_remote())
                return {Outcome::error, "read the log of the mount and its server"};
            return {Outcome::failed, "read the kernel log, and check the disk"};
        default: return {Outcome::error, "read the kernel log"};
    }
}

}  // namespace

Fault system_fault(int code, std::string_view action, std::string_view path) {
    const auto [outcome, cure] = meaning_of(code, path);
    const std::string what = fmt::format("cannot {} {}: {}; {}", action, printable(path),
                                         std::generic_category().message(code), cure);
    return outcome == Outcome::failed ? Fault(FaultKind::storage, "{}", what) : Fault(outcome, "{}", what);
}

}  // namespace fleetvet::microbench::storage
