#include "agent/health/hip_commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/base/text.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {
namespace {

std::optional<std::size_t> hip_number(std::string_view name) {
    const std::int64_t number = name.starts_with("hip") ? parse_integer(name.substr(3)).value_or(-1) : -1;
    return number < 0 ? std::nullopt : std::optional(static_cast<std::size_t>(number));
}

/// Empty for one that is not among the node's GPUs, such as an integrated Radeon.
std::string place_of(const platform::KfdDevice& device, const std::vector<platform::PciGpu>& gpus) {
    const auto found = std::ranges::find_if(
        gpus, [&](const platform::PciGpu& gpu) { return platform::pci_slot_of(gpu.address) == device.slot; });
    return found == gpus.end() ? "" : fmt::format("gpu{}", found - gpus.begin());
}

}  // namespace

std::vector<platform::KfdDevice> hip_devices_of(const MonitorContext& context) {
    platform::Variables environment = context.environment;
    environment.merge(platform::current_environment());
    return platform::hip_devices(platform::find_kfd_devices(context.root), environment);
}

void choose_hip_devices(MonitorContext& context) {
    constexpr std::array variables{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"};
    const bool is_chosen = std::ranges::any_of(variables, [&](const char* name) {
        return context.environment.contains(name) || platform::environment_value(name);
    });
    const std::vector<platform::KfdDevice> devices = hip_devices_of(context);
    std::vector<std::string> instincts;
    for (std::size_t i = 0; i < devices.size(); ++i) {
        if (!place_of(devices[i], context.inventory.gpus).empty()) instincts.push_back(std::to_string(i));
    }
    if (!is_chosen && instincts.size() < devices.size())
        context.environment[variables[0]] = join(instincts, ",");
    context.environment["FLEETVET_HIP_DEVICES"] = std::to_string(hip_devices_of(context).size());
}

std::string hip_devices_in_use(const MonitorContext& context) {
    for (const platform::KfdDevice& device : hip_devices_of(context)) {
        const std::string place = place_of(device, context.inventory.gpus);
        const std::vector<std::string> processes = platform::kfd_processes(context.root, device);
        if (!place.empty() && !processes.empty())
            return fmt::format("process {} is running on {}", printable(processes[0]), place);
    }
    return "";
}

void place_hip_devices(std::vector<Record>& records, const std::vector<platform::KfdDevice>& devices,
                       const std::vector<platform::PciGpu>& gpus, const std::vector<Record>& reading) {
    const auto is_unknown = [&](const std::string& name) {
        const auto number = hip_number(name);
        return number && *number >= devices.size();
    };
    if (std::ranges::any_of(
            records, [&](const Record& one) { return is_unknown(one.device) || is_unknown(one.peer); }))
        return;
    const auto is_radeon = [&](const std::string& name) {
        const auto number = hip_number(name);
        return number && place_of(devices[*number], gpus).empty();
    };
    const auto rename = [&](std::string& name, std::string& metric) {
        const auto number = hip_number(name);
        if (!number) return false;
        const platform::KfdDevice& device = devices[*number];
        name = place_of(device, gpus);
        // A cgroup may show us one partition alone, and only its number then tells that it is one.
        if ((device.partitions > 1 || device.partition > 0) && !metric.empty())
            metric += fmt::format("_part{}of{}", device.partition, device.partitions);
        return true;
    };
    std::vector<Record> placed;
    for (Record& record : records) {
        if (is_radeon(record.device) || is_radeon(record.peer)) continue;
        const bool is_placed = rename(record.device, record.metric);
        if (rename(record.peer, record.metric) && record.peer == record.device &&
            record.outcome == Outcome::ok)
            continue;
        const auto part = std::ranges::find(reading, record.device, &Record::device);
        if (is_placed && part != reading.end()) {
            record.device_id = part->device_id;
            if (record.model.empty()) record.model = part->model;
        }
        placed.push_back(std::move(record));
    }
    records = std::move(placed);
}

}  // namespace fleetvet::agent
