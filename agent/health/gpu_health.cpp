#include "agent/health/gpu_health.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/benchmarks/collect.hpp"
#include "agent/health/fabric_manager.hpp"
#include "agent/health/hip_commands.hpp"
#include "core/results/monitors.hpp"
#include "health/gpu_limits.hpp"

namespace fleetvet::agent {
namespace {

/// Sysfs shows an AMD GPU's health even to a container that may not use it.
std::size_t count_hidden(const MonitorContext& context) {
    if (context.inventory.gpu_vendor != &amd_vendor) return hidden_gpus(read_gpus(context)).size();
    const std::vector<platform::KfdDevice> devices = hip_devices_of(context);
    return static_cast<std::size_t>(
        std::ranges::count_if(context.inventory.gpus, [&](const platform::PciGpu& gpu) {
            return std::ranges::count(devices, platform::pci_slot_of(gpu.address),
                                      &platform::KfdDevice::slot) == 0;
        }));
}

}  // namespace

std::vector<Record> read_gpus(const MonitorContext& context, Duration timeout) {
    return collect_records(
        gpu_health_monitor,
        {.arguments = {worker_program(context.inventory.gpu_vendor->health_worker), gpu_health_monitor},
         .environment = context.environment,
         .timeout = timeout});
}

bool may_have_gpus(const MonitorContext& context) {
    if (!context.inventory.gpus.empty()) return true;
    return !std::ranges::all_of(read_gpus(context),
                                [](const Record& record) { return record.outcome == Outcome::unsupported; });
}

std::vector<std::string> hidden_gpus(const std::vector<Record>& reading) {
    constexpr double max_gpus = 1024;  // the reading may come from another machine
    std::size_t working = 0;
    std::set<std::string> named;
    std::set<std::string> read;
    for (const Record& record : reading) {
        if (record.metric == "gpu_count" && !record.values.empty())
            working = static_cast<std::size_t>(std::clamp(record.values[0], 0.0, max_gpus));
        if (!record.device.starts_with("gpu")) continue;
        named.insert(record.device);
        if (record.outcome == Outcome::ok) read.insert(record.device);
    }
    std::vector<std::string> hidden;
    for (std::size_t place = 0; read.size() + hidden.size() < working; ++place) {
        if (std::string name = fmt::format("gpu{}", place); !named.contains(name))
            hidden.push_back(std::move(name));
    }
    return hidden;
}

std::optional<Record> foreign_gpus_record(const Inventory& inventory) {
    if (inventory.foreign_gpus == 0) return std::nullopt;
    return Record{.metric = "foreign_gpus",
                  .outcome = Outcome::unsupported,
                  .detail = fmt::format("only the node's {} GPUs are read, and not its {} of another vendor",
                                        inventory.gpu_vendor->name, inventory.foreign_gpus),
                  .required = true};
}

std::string unreserved_gpus(const MonitorContext& context, std::size_t reserved) {
    const std::size_t installed = context.inventory.gpus.size();
    // Slices and shares of some GPUs can outnumber them all, so the count alone does not tell.
    if (installed > 0 && reserved >= installed)
        reserved = installed - std::min(installed, count_hidden(context));
    if (reserved >= installed) return "";
    return fmt::format("fleetvet was given {} of the node's {} GPUs, and a job may be running on the rest",
                       reserved, installed);
}

WatchEnd watch_gpu_health(const MonitorContext& context) {
    if (!may_have_gpus(context)) return {};
    return [&context, before = read_gpus(context), start = std::chrono::steady_clock::now()] {
        const auto elapsed = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - start);
        std::vector<Record> records = health::gpu_health_between(before, read_gpus(context), elapsed);
        if (auto manager = fabric_manager_record(context.root)) records.push_back(std::move(*manager));
        if (auto foreign = foreign_gpus_record(context.inventory)) records.push_back(std::move(*foreign));
        return records;
    };
}

}  // namespace fleetvet::agent
