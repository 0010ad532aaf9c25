#include "microbench/rdma/neighbours.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/text.hpp"
#include "platform/devices/pci.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench {
namespace {

namespace fs = std::filesystem;

struct Place {
    explicit Place(const fs::path& device) {
        std::error_code ignored;
        path = fs::weakly_canonical(device, ignored);
        const auto node = parse_integer(platform::read_attribute(device / "numa_node").value_or(""));
        if (node && *node >= 0) numa_node = static_cast<unsigned>(*node);
    }

    fs::path path;  ///< A folder for each bridge, from the root complex down.
    std::optional<unsigned> numa_node;
};

}  // namespace

std::vector<Neighbours> find_neighbours(const fs::path& root, const std::vector<platform::RdmaPort>& ports) {
    const std::vector<platform::PciGpu> gpus = platform::find_pci_gpus(root, nvidia_vendor);
    std::vector<Place> places;
    for (const platform::PciGpu& gpu : gpus) places.emplace_back(root / "sys/bus/pci/devices" / gpu.address);
    std::vector<int> uses(gpus.size());

    std::vector<Neighbours> all;
    for (const platform::RdmaPort& port : ports) {
        const Place card(port.card_folder / "device");
        Neighbours& neighbours = all.emplace_back(Neighbours{.numa_node = card.numa_node});
        if (gpus.empty()) continue;
        const auto nearness = [&](std::size_t gpu) {
            const fs::path& path = places[gpu].path;
            const auto parting = std::mismatch(path.begin(), path.end(), card.path.begin(), card.path.end());
            return std::tuple(std::distance(path.begin(), parting.first),
                              places[gpu].numa_node == card.numa_node, -uses[gpu]);
        };
        std::size_t best = 0;
        for (std::size_t gpu = 1; gpu < gpus.size(); ++gpu) {
            if (nearness(gpu) > nearness(best)) best = gpu;
        }
        ++uses[best];
        neighbours.gpu = "gpu" + std::to_string(best);
        neighbours.gpu_address = gpus[best].address;
    }
    return all;
}

}  // namespace fleetvet::microbench
