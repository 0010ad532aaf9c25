#pragma once

// What KFD, the part of amdgpu that ROCm computes through, tells in sysfs. It is all in the kernel's memory,
// so no GPU can hang it.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "platform/process.hpp"

namespace fleetvet::platform {

/// A GPU, or one compute partition of it.
struct KfdDevice {
    std::string slot;  ///< As `pci_slot_of` spells it.
    std::size_t partition = 0;
    std::size_t partitions = 1;  ///< Of its GPU.
    std::string gpu_id;
    std::string uuid;      ///< "GPU-" and 16 hexadecimal digits; empty if it has none.
    bool is_open = false;  ///< To this process.
};

/// In KFD's order, which is often not that of the bus. A device cgroup hides the ones that it denies.
[[nodiscard]] std::vector<KfdDevice> find_kfd_devices(const std::filesystem::path& root);

/// Those that a HIP program with this environment sees, by its numbers for them.
[[nodiscard]] std::vector<KfdDevice> hip_devices(std::vector<KfdDevice> all, const Variables& environment);

/// The processes that have a queue on the device, by the host's numbers. One that only monitors has none.
[[nodiscard]] std::vector<std::string> kfd_processes(const std::filesystem::path& root,
                                                     const KfdDevice& device);

}  // namespace fleetvet::platform
