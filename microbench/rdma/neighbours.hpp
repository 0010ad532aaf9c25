#pragma once

#include <optional>
#include <string>
#include <vector>

#include "platform/devices/rdma_ports.hpp"

namespace fleetvet::microbench {

/// What lies nearest to a card.
struct Neighbours {
    std::optional<unsigned> numa_node;
    std::string gpu;  ///< "gpu3"; empty on a node with none.
    std::string gpu_address;
};

/// For each port, the GPU that shares the most PCI bridges with it, or else its NUMA node. Ports with an
/// equal choice take different GPUs.
[[nodiscard]] std::vector<Neighbours> find_neighbours(const std::filesystem::path& root,
                                                      const std::vector<platform::RdmaPort>& ports);

}  // namespace fleetvet::microbench
