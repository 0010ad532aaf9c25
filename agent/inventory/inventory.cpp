#include "agent/inventory/inventory.hpp"

#include <gnu/libc-version.h>
#include <hwloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "platform/devices/rdma_ports.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;

std::string attribute(const fs::path& path) {
    return platform::read_attribute(path).value_or("");
}

std::vector<std::string> names_in(const fs::path& folder) {
    std::vector<std::string> names;
    std::error_code ignored;
    for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
        names.push_back(entry->path().filename());
    }
    std::ranges::sort(names);
    return names;
}

/// The value of the first "key: value" line.
std::string field(std::string_view text, std::string_view key) {
    for (const std::string& row : split(text, '\n')) {
        const std::string_view line = row;
        const std::size_t colon = line.find(':');
        if (colon != std::string_view::npos && trim(line.substr(0, colon)) == key) {
            return std::string(trim(line.substr(colon + 1)));
        }
    }
    return {};
}

std::string cpu_model(const std::string& cpuinfo) {
    for (const std::string_view key : {"model name", "cpu"}) {
        if (std::string name = field(cpuinfo, key); !name.empty()) return name;
    }
    const std::string part = field(cpuinfo, "CPU part");
    return part.empty() ? "" : fmt::format("Arm {} {}", field(cpuinfo, "CPU implementer"), part);
}

/// Hypervisors often give one name, such as "AMD EPYC", to every generation; the numbers tell them apart.
std::string with_generation(const std::string& name, const std::string& cpuinfo) {
    const std::string family = field(cpuinfo, "cpu family");
    if (family.empty() || name.find_first_of("0123456789") != std::string::npos) return name;
    return fmt::format("{} {}/{}", name, family, field(cpuinfo, "model"));
}

void count_processors(const fs::path& root, Inventory& inventory) {
    std::error_code ignored;
    if (!fs::exists(root / "sys/devices/system/cpu", ignored)) return;
    hwloc_topology_t topology = nullptr;
    if (::hwloc_topology_init(&topology) != 0) return;
    const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology,
                                                                            ::hwloc_topology_destroy);
    // The x86 component would move this thread across every CPU, those of running jobs included.
    ::hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (root != "/") ::setenv("HWLOC_FSROOT", root.c_str(), 1);
    const bool loaded = ::hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
                        ::hwloc_topology_load(topology) == 0;
    if (root != "/") ::unsetenv("HWLOC_FSROOT");
    if (!loaded) return;
    const auto count = [&](hwloc_obj_type_t type) {
        return static_cast<std::size_t>(std::max(::hwloc_get_nbobjs_by_type(topology, type), 0));
    };
    inventory.cores = count(HWLOC_OBJ_CORE);
    inventory.numa_nodes = count(HWLOC_OBJ_NUMANODE);
    inventory.memory_bytes = ::hwloc_get_root_obj(topology)->total_memory;
}

std::vector<std::string> find_rdma_cards(const fs::path& root) {
    const fs::path folder = root / "sys/class/infiniband";
    std::vector<std::string> names = names_in(folder);
    std::erase_if(names,
                  [&](const std::string& name) { return !platform::is_infiniband_or_roce(folder / name); });
    return names;
}

Versions find_versions(const fs::path& root) {
    constexpr std::array<std::pair<const char*, const char*>, 3> files{{
        {"kernel", "proc/sys/kernel/osrelease"},
        {"bios", "sys/class/dmi/id/bios_version"},
        {"mlx5-driver", "sys/module/mlx5_core/version"},
    }};
    Versions versions{{"fleetvet", std::string(program_version())}, {"glibc", ::gnu_get_libc_version()}};
    for (const auto& [name, path] : files) {
        if (const std::string version = attribute(root / path); !version.empty()) versions[name] = version;
    }
    return versions;
}

}  // namespace

void set_gpu_vendor(Inventory& inventory, const GpuVendor& vendor, const fs::path& root) {
    inventory.gpu_vendor = &vendor;
    const fs::path module = root / "sys/module" / vendor.driver;
    std::string version = attribute(module / "version");
    // The validator knows by this key that the node has GPUs which no worker of ours measures.
    if (std::error_code absent; version.empty() && !vendor.suite.empty())
        version = fs::exists(module, absent) ? "in-tree" : driver_not_loaded;
    if (!version.empty()) inventory.versions[std::string(vendor.driver_key)] = version;
}

Inventory take_inventory(const fs::path& root, Processors processors) {
    const std::string cpuinfo = attribute(root / "proc/cpuinfo");
    Inventory inventory{.machine = attribute(root / "sys/class/dmi/id/product_name"),
                        .cpu_model = with_generation(cpu_model(cpuinfo), cpuinfo),
                        .rdma_devices = find_rdma_cards(root),
                        .versions = find_versions(root)};
    const GpuVendor* first = &nvidia_vendor;
    for (const GpuVendor* vendor : gpu_vendors) {
        std::vector<platform::PciGpu> gpus = platform::find_pci_gpus(root, *vendor);
        if (!inventory.gpus.empty()) {
            inventory.foreign_gpus += gpus.size();
        } else if (!gpus.empty()) {
            inventory.gpus = std::move(gpus);
            first = vendor;
        }
    }
    set_gpu_vendor(inventory, *first, root);
    if (const std::string microcode = field(cpuinfo, "microcode"); !microcode.empty()) {
        inventory.versions["microcode"] = microcode;
    }
    if (processors == Processors::count) count_processors(root, inventory);
    return inventory;
}

}  // namespace fleetvet::agent
