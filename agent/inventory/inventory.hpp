#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/results/record.hpp"
#include "platform/devices/pci.hpp"

namespace fleetvet::agent {

/// What a node has. Whatever cannot be read is empty or 0.
struct Inventory {
    std::string machine;
    std::string cpu_model;
    std::size_t cores = 0;
    std::size_t numa_nodes = 0;
    std::uint64_t memory_bytes = 0;
    std::vector<platform::PciGpu> gpus;  ///< In PCI bus order, so that `gpus[N]` is the device "gpuN".
    std::vector<std::string> rdma_devices;
    Versions versions;  ///< Of fleetvet, the kernel, the BIOS, drivers and libraries.
    const GpuVendor* gpu_vendor = &nvidia_vendor;  ///< Of `gpus`.
    std::size_t foreign_gpus = 0;                  ///< Of other vendors, which nothing reads or measures.
};

/// In place of the version of a driver that has no workers of ours to miss it.
inline constexpr const char* driver_not_loaded = "not loaded";

/// Counting cores and memory reads thousands of files on a large node.
enum class Processors { count, skip };

/// Opens no device, so a hung GPU cannot hang it. With a root other than "/" it sets an environment
/// variable for hwloc for a moment, and so must not run beside other threads.
[[nodiscard]] Inventory take_inventory(const std::filesystem::path& root,
                                       Processors processors = Processors::count);

/// Makes it a node of this vendor's GPUs, with the version of their driver.
void set_gpu_vendor(Inventory& inventory, const GpuVendor& vendor, const std::filesystem::path& root);

}  // namespace fleetvet::agent
