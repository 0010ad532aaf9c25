#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/results/record.hpp"
#include "platform/pci.hpp"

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
};

/// Counting cores and memory reads thousands of files on a large node.
enum class Processors { count, skip };

/// Opens no device, so a hung GPU cannot hang it. With a root other than "/" it sets an environment
/// variable for hwloc for a moment, and so must not run beside other threads.
[[nodiscard]] Inventory take_inventory(const std::filesystem::path& root,
                                       Processors processors = Processors::count);

}  // namespace fleetvet::agent
