#include "platform/devices/kfd.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {
namespace {

constexpr const char* kfd_folder = "sys/class/kfd/kfd";

/// A process's folders go when it ends.
std::vector<std::filesystem::path> kfd_entries(const std::filesystem::path& folder) {
    try {
        return entries_of(folder);
    } catch (const Error&) {
        return {};
    }
}

std::map<std::string, std::uint64_t> kfd_properties(const std::filesystem::path& node) {
    std::map<std::string, std::uint64_t> properties;
    std::istringstream words(read_attribute(node / "properties").value_or(""));
    std::string name;
    for (std::uint64_t value = 0; words >> name >> value;) properties[name] = value;
    return properties;
}

/// The list has numbers or UUIDs, and ends at the first that is no device's.
std::vector<KfdDevice> listed_devices(const std::vector<KfdDevice>& devices, std::string_view list) {
    std::vector<KfdDevice> listed;
    for (const std::string& item : split(list, ',')) {
        const std::string name = to_lower(trim(item));
        auto found = std::ranges::find_if(
            devices, [&](const KfdDevice& one) { return !name.empty() && to_lower(one.uuid) == name; });
        if (const auto number = parse_integer(name); number && *number >= 0 && *number < std::ssize(devices))
            found = devices.begin() + *number;
        if (found == devices.end() || std::ranges::count(listed, found->gpu_id, &KfdDevice::gpu_id) > 0)
            break;
        listed.push_back(*found);
    }
    return listed;
}

}  // namespace

std::vector<KfdDevice> find_kfd_devices(const std::filesystem::path& root) {
    std::vector<KfdDevice> devices;
    for (const std::filesystem::path& node : kfd_entries(root / kfd_folder / "topology/nodes")) {
        auto properties = kfd_properties(node);
        if (properties["simd_count"] == 0) continue;  // a CPU
        // The bus, the device and the function, in whose place a partition has its number.
        const std::uint64_t location = properties["location_id"];
        const std::filesystem::path render =
            root / fmt::format("dev/dri/renderD{}", properties["drm_render_minor"]);
        const std::uint64_t id = properties["unique_id"];
        devices.push_back({.slot = fmt::format("{:04x}:{:02x}:{:02x}", properties["domain"],
                                               (location >> 8) & 0xff, (location >> 3) & 0x1f),
                           .partition = location & 7,
                           .gpu_id = read_attribute(node / "gpu_id").value_or(""),
                           .uuid = id == 0 ? "" : fmt::format("GPU-{:016x}", id),
                           .is_open = ::access(render.c_str(), R_OK | W_OK) == 0});
    }
    for (KfdDevice& device : devices)
        device.partitions =
            static_cast<std::size_t>(std::ranges::count(devices, device.slot, &KfdDevice::slot));
    return devices;
}

std::vector<KfdDevice> hip_devices(std::vector<KfdDevice> all, const Variables& environment) {
    std::erase_if(all, [](const KfdDevice& device) { return !device.is_open; });
    // HIP chooses among those that the runtime under it has left.
    if (const auto list = environment.find("ROCR_VISIBLE_DEVICES"); list != environment.end())
        all = listed_devices(all, list->second);
    for (const char* name : {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
        if (const auto list = environment.find(name); list != environment.end() && !list->second.empty())
            return listed_devices(all, list->second);
    }
    return all;
}

std::vector<std::string> kfd_processes(const std::filesystem::path& root, const KfdDevice& device) {
    std::vector<std::string> processes;
    const auto is_on_device = [&](const std::filesystem::path& queue) {
        return read_attribute(queue / "gpuid") == device.gpu_id;
    };
    for (const std::filesystem::path& process : kfd_entries(root / kfd_folder / "proc")) {
        if (std::ranges::any_of(kfd_entries(process / "queues"), is_on_device))
            processes.push_back(process.filename());
    }
    return processes;
}

}  // namespace fleetvet::platform
