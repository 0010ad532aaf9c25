#include "agent/health/fabric_manager.hpp"

#include <fmt/core.h>

#include "agent/health/process_list.hpp"
#include "platform/devices/pci.hpp"
#include "platform/files.hpp"

namespace fleetvet::agent {
namespace {

/// Only the host's own view of /proc, without `hidepid`, has the kernel's threads.
bool sees_all_processes(const std::filesystem::path& root) {
    return platform::read_attribute(root / "proc/2/comm") == "kthreadd";
}

}  // namespace

std::optional<Record> fabric_manager_record(const std::filesystem::path& root) {
    const std::size_t switches = platform::count_nvswitches(root);
    if (switches == 0 || !sees_all_processes(root)) return std::nullopt;
    if (has_process(root, "nv-fabricmanager")) return Record{.metric = "fabric_manager_down", .values = {0}};
    return Record{.metric = "fabric_manager_down",
                  .outcome = Outcome::failed,
                  .detail = fmt::format(
                      "nv-fabricmanager is not running, and the node's {} NVSwitches need it", switches),
                  .fault = FaultKind::setup,
                  .action = Action::restart_fabric};
}

}  // namespace fleetvet::agent
