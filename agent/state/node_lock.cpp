#include "agent/state/node_lock.hpp"

#include "core/base/error.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {

std::vector<std::filesystem::path> node_lock_files() {
    if (const auto path = platform::environment_value("FLEETVET_LOCK")) return {*path};
    return {"/run/fleetvet.lock", "/run/lock/fleetvet.lock", "/tmp/fleetvet.lock"};
}

std::optional<platform::FileLock> take_node_lock(Duration wait,
                                                 const std::vector<std::filesystem::path>& files) {
    try {
        return platform::FileLock::take(files.empty() ? node_lock_files() : files, wait);
    } catch (const Error& error) {
        throw Error("{}; set FLEETVET_LOCK to a file that can be made", error.what());
    }
}

}  // namespace fleetvet::agent
