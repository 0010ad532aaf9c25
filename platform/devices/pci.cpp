#include "platform/devices/pci.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"

namespace fleetvet::platform {

namespace fs = std::filesystem;

fs::path system_root() {
    return environment_value("FLEETVET_ROOT").value_or("/");
}

std::vector<PciGpu> find_pci_gpus(const fs::path& root, const GpuVendor& vendor) {
    std::vector<PciGpu> gpus;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / "sys/bus/pci/devices", absent)) {
        const auto digits = [&](const char* name) {
            const std::string number = read_attribute(entry.path() / name).value_or("");
            return number.substr(number.starts_with("0x") ? 2 : 0);
        };
        if (digits("vendor") != vendor.pci_id) continue;
        const std::string device = digits("device");
        const std::string kind = digits("class") + ':' + device;
        if (std::ranges::none_of(vendor.pci_kinds,
                                 [&](std::string_view one) { return matches_pattern(one, kind); }))
            continue;
        // A host that lends an AMD GPU to guests shows it once more for each. NVML sorts out NVIDIA's.
        if (&vendor != &nvidia_vendor && fs::is_symlink(entry.path() / "physfn", absent)) continue;
        gpus.push_back(
            {.address = entry.path().filename(), .part = std::string(vendor.pci_id) + ':' + device});
    }
    std::ranges::sort(gpus, pci_address_less, &PciGpu::address);
    return gpus;
}

const GpuVendor& find_gpu_vendor(const fs::path& root) {
    for (const GpuVendor* vendor : gpu_vendors) {
        if (!find_pci_gpus(root, *vendor).empty()) return *vendor;
    }
    return nvidia_vendor;
}

bool is_off_the_bus(const fs::path& device) {
    // A read that no device answers gives all ones. So does the vendor's number of a sound virtual function.
    std::array<unsigned char, 16> header{};
    const FileDescriptor config(::open((device / "config").c_str(), O_RDONLY | O_CLOEXEC));
    return config && ::read(config.get(), header.data(), header.size()) == std::ssize(header) &&
           std::ranges::count(header, 0xff) == std::ssize(header);
}

std::size_t count_nvswitches(const fs::path& root) {
    std::size_t count = 0;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / "sys/bus/pci/devices", absent)) {
        const fs::path& folder = entry.path();
        if (read_attribute(folder / "vendor") == "0x10de" && read_attribute(folder / "class") == "0x068000" &&
            fs::read_symlink(folder / "driver", absent).native().find("vfio") == std::string::npos)
            ++count;
    }
    return count;
}

std::string pci_slot_of(std::string_view address) {
    if (address.starts_with("PCI:")) address.remove_prefix(4);
    std::string slot = to_lower(trim(address.substr(0, address.find('.'))));
    constexpr std::size_t usual_length = std::string_view("0000:00:00").size();
    if (slot.size() > usual_length)
        slot.erase(0, std::min(slot.find_first_not_of('0'), slot.size() - usual_length));
    return slot;
}

bool pci_address_less(const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
}

}  // namespace fleetvet::platform
