#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/gpu_vendor.hpp"

namespace fleetvet::platform {

/// The folder that holds the node's sys, proc and dev: $FLEETVET_ROOT, for a container that has them
/// mounted elsewhere, or else "/".
[[nodiscard]] std::filesystem::path system_root();

/// A GPU as the PCI bus shows it, with or without a driver.
struct PciGpu {
    std::string address;  ///< "0000:9b:00.0"
    std::string part;     ///< Vendor and device number, "10de:2330".
};

/// In PCI bus order. It opens no device, so a hung GPU cannot hang it.
[[nodiscard]] std::vector<PciGpu> find_pci_gpus(const std::filesystem::path& root, const GpuVendor& vendor);

/// The first of `gpu_vendors` that has a GPU on the bus, or else NVIDIA, whose driver may know of some that a
/// sandbox hides.
[[nodiscard]] const GpuVendor& find_gpu_vendor(const std::filesystem::path& root);

/// Whether the device with this folder in sysfs has stopped answering. Reading wakes one that sleeps.
[[nodiscard]] bool is_off_the_bus(const std::filesystem::path& device);

/// Those that this system drives, and not those that it passes to a virtual machine.
[[nodiscard]] std::size_t count_nvswitches(const std::filesystem::path& root);

/// An address as NVIDIA's driver logs it: "PCI:00000000:9B:00.0" becomes "0000:9b:00".
[[nodiscard]] std::string pci_slot_of(std::string_view address);

/// Whether the first address comes first on the bus. A domain may have more than four digits.
[[nodiscard]] bool pci_address_less(const std::string& a, const std::string& b);

}  // namespace fleetvet::platform
