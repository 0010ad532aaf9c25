#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// Why the node's GPUs are not known to be free; empty if they are. `counts` are the records of the worker's
/// `gpu-use`. Where they leave a GPU open, as with a hung driver, the processes under `root` are searched for
/// an open device.
[[nodiscard]] std::string gpus_in_use(const std::vector<Record>& counts, bool has_gpus_on_bus,
                                      const std::filesystem::path& root);

}  // namespace fleetvet::agent
