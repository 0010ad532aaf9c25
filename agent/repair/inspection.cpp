#include "agent/repair/inspection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/benchmarks/collect.hpp"
#include "agent/health/xid.hpp"
#include "agent/repair/gpu_use.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/node_lock.hpp"
#include "agent/state/private_file.hpp"
#include "agent/state/watch_state.hpp"
#include "core/base/text.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {
namespace {

void add_xids(const health::XidLog& log, RepairTarget& gpu) {
    const std::string slot = platform::pci_slot_of(gpu.address);
    if (const auto board = log.boards.find(slot); board != log.boards.end()) {
        if (gpu.uuid.empty()) gpu.uuid = board->second.uuid;
        gpu.serial = board->second.serial;
    }
    for (const health::Xid& xid : log.standing) {
        if (xid.address != slot || !xid.since_boot || *xid.since_boot < gpu.last_xid) continue;
        gpu.xids_at_last = *xid.since_boot == gpu.last_xid ? gpu.xids_at_last + 1 : 1;
        gpu.last_xid = *xid.since_boot;
    }
}

Inspection inspect(const std::string& node, bool has_lock) {
    const MonitorContext context{.inventory = take_inventory(platform::system_root(), Processors::skip),
                                 .root = platform::system_root(),
                                 .state_folder = platform::state_folder(),
                                 .node = node};
    Inspection found{.boot = boot_mark(context.root)};
    if (!has_lock) {
        found.in_use = "another fleetvet run has this node's lock";
        return found;
    }
    const std::vector<platform::PciGpu>& bus = context.inventory.gpus;
    const std::vector<Record> counts = collect_records(
        "gpu-use", {.arguments = {worker_program(context.inventory.gpu_vendor->health_worker), "gpu-use"},
                    .timeout = std::chrono::seconds{90}});
    found.in_use = gpus_in_use(counts, !bus.empty(), context.root);
    for (const Record& count : counts) {
        if (!count.device.empty())
            found.gpus.push_back({.device = count.device, .uuid = count.device_id, .address = count.address});
    }
    for (std::size_t place = found.gpus.size(); place < bus.size(); ++place)
        found.gpus.push_back({.device = fmt::format("gpu{}", place), .address = bus[place].address});
    const health::XidLog log = read_xids(context);
    for (RepairTarget& gpu : found.gpus) {
        gpu.boot = found.boot;
        add_xids(log, gpu);
    }
    return found;
}

/// Returns what went wrong, or nothing. NVML has no public call for it.
std::string reset_gpu(const RepairTarget& gpu, Duration timeout) {
    if (&platform::find_gpu_vendor(platform::system_root()) != &nvidia_vendor)
        return "fleetvet resets only NVIDIA's GPUs; give a command of your own as `reset-gpu` under "
               "`remediate`";
    // nvidia-smi gives its reasons on standard output.
    std::string words;
    const auto keep = [&](std::string_view line) {
        if (words.size() < 300 && !trim(line).empty()) words += ' ' + printable(trim(line));
    };
    const platform::ProcessResult result =
        platform::run_process({.arguments = {"nvidia-smi", "--gpu-reset", "-i", gpu.address},
                               .timeout = timeout,
                               .interruptible = false},
                              {.on_line = keep});
    if (result.succeeded()) return "";
    return fmt::format("for {}, nvidia-smi {}{}{}", gpu.device, describe(result), words.empty() ? "" : ":",
                       words);
}

/// No `watch` opens a GPU once the lock is ours, but one may have them open now. And the next must not count
/// the errors that a reset gives the links of the GPU's peers.
std::optional<platform::FileLock> lock_for_operation(const std::string& node) {
    std::optional<platform::FileLock> lock = take_node_lock(std::chrono::seconds{5});
    const std::filesystem::path folder = node_folder(platform::state_folder(), node);
    if (std::error_code ignored; lock && pause_watch(folder))
        std::filesystem::remove(watch_counters_file(folder), ignored);
    return lock;
}

}  // namespace

Inspection inspect_node(const std::string& node) {
    const std::optional<platform::FileLock> lock = lock_for_operation(node);
    return inspect(node, lock.has_value());
}

Inspection reset_gpus(const std::string& node, const std::vector<RepairTarget>& gpus, Duration timeout) {
    const std::optional<platform::FileLock> lock = lock_for_operation(node);
    Inspection found = inspect(node, lock.has_value());
    for (const RepairTarget& wanted : gpus) {
        if (!found.in_use.empty() || !found.failure.empty()) break;
        const auto gpu = std::ranges::find(found.gpus, wanted.address, &RepairTarget::address);
        found.failure = wanted.address.empty() || gpu == found.gpus.end()
                            ? fmt::format("{} is not among the node's GPUs", wanted.describe())
                            : reset_gpu(*gpu, timeout);
    }
    return found;
}

}  // namespace fleetvet::agent
