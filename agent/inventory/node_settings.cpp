#include "agent/inventory/node_settings.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/results/settings.hpp"
#include "platform/files.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

std::vector<fs::path> paths_in(const fs::path& folder) {
    std::vector<fs::path> paths;
    std::error_code ignored;
    for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored))
        paths.push_back(entry->path());
    return paths;
}

/// Each that some CPU has.
std::string governors(const fs::path& root) {
    std::set<std::string> names;
    for (const fs::path& cpu : paths_in(root / "sys/devices/system/cpu")) {
        if (const auto name = platform::read_attribute(cpu / "cpufreq/scaling_governor")) names.insert(*name);
    }
    return join({names.begin(), names.end()}, ",");
}

/// The type of most groups, such as "identity" or "DMA-FQ". An old kernel tells only that there are some.
std::string iommu_mode(const fs::path& root) {
    const fs::path folder = root / "sys/kernel/iommu_groups";
    if (std::error_code unreadable; fs::is_empty(folder, unreadable) || unreadable)
        return unreadable ? "" : "off";
    std::map<std::string, std::size_t> groups;
    for (const fs::path& group : paths_in(folder))
        ++groups[platform::read_attribute(group / "type").value_or("on")];
    const auto most = std::ranges::max_element(groups, {}, [](const auto& one) { return one.second; });
    return most == groups.end() ? "" : most->first;
}

/// NCCL looks in the same places.
std::string peermem_state(const fs::path& root) {
    constexpr std::array signs{"sys/module/nvidia_peermem", "sys/kernel/mm/memory_peers/nv_mem",
                               "sys/kernel/mm/memory_peers/nv_mem_nc"};
    if (std::ranges::any_of(signs, [&](const char* sign) { return is_there(root / sign); })) return "loaded";
    return is_there(root / "sys/module") ? "not loaded" : "";
}

/// Virtual interfaces come and go with containers, and `rdma-health` reads the ports of RDMA cards.
void add_mtus(const fs::path& root, Versions& settings) {
    for (const fs::path& interface : paths_in(root / "sys/class/net")) {
        std::error_code no_link;
        const bool is_virtual =
            fs::read_symlink(interface, no_link).string().find("/virtual/") != std::string::npos;
        if (is_virtual || is_there(interface / "device/infiniband") ||
            is_there(interface / "device/physfn") ||
            platform::read_attribute(interface / "operstate") == "down")
            continue;
        settings["mtu:" + printable(interface.filename().string())] =
            platform::read_attribute(interface / "mtu").value_or("");
    }
}

}  // namespace

Versions read_node_settings(const fs::path& root) {
    Versions settings{
        {"cmdline", normal_command_line(platform::read_attribute(root / "proc/cmdline").value_or(""))},
        {"governor", governors(root)},
        {"iommu", iommu_mode(root)},
        {"peermem", peermem_state(root)}};
    add_mtus(root, settings);
    std::erase_if(settings, [](const auto& one) { return one.second.empty(); });
    for (auto& [name, value] : settings) value = printable(value);
    return settings;
}

}  // namespace fleetvet::agent
