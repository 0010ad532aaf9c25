#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "agent/inventory/inventory.hpp"

namespace fleetvet::agent {

/// A node's class: its models, and no counts.
struct Cohort {
    std::string name;                        ///< Such as "dgxh100_xeon-platinum-8480c_nvidia-2330".
    std::vector<std::string> vanished_gpus;  ///< Models that the node has had, and of which none is left.
};

/// Where the class of `node` is remembered. Nodes may share a home folder, so each has its own file.
[[nodiscard]] std::filesystem::path cohort_file(const std::filesystem::path& state_folder,
                                                const std::string& node);

/// The class of a node with this inventory. GPU models remembered in `file` stay in it when they
/// vanish, until a new model, machine or CPU shows that the node was rebuilt.
[[nodiscard]] Cohort derive_cohort(const Inventory& inventory, const std::filesystem::path& file);

/// A node whose GPUs have all vanished is still their vendor's.
void recall_gpu_vendor(const Cohort& cohort, const std::filesystem::path& root, Inventory& inventory);

/// Keeps the class for later runs. Does nothing where `file` cannot be written, as in a read-only container.
void remember_cohort(const Inventory& inventory, const std::filesystem::path& file);

}  // namespace fleetvet::agent
