#pragma once

#include <filesystem>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// How the node is set up, to be kept with the versions of its records: `cmdline`, `governor`, `iommu`,
/// `peermem`, and `mtu:NAME` for each Ethernet card that is up and has no RDMA. What cannot be read is left
/// out. It reads only what the kernel has in memory, so no device can hang it.
///
/// They are apart from the inventory's versions, since a change of those calls for a full check.
[[nodiscard]] Versions read_node_settings(const std::filesystem::path& root);

}  // namespace fleetvet::agent
