#pragma once

// All that depends on who made a node's GPUs. Their kernel messages are told apart by their own words, in
// health/xid_records.hpp.

#include <array>
#include <span>
#include <string_view>

namespace fleetvet::inline core {

/// Each pattern is one for `matches_pattern`.
struct GpuVendor {
    std::string_view name;    ///< "NVIDIA"; in lower case it names the cohort.
    std::string_view pci_id;  ///< "10de"

    /// Patterns for "CLASS:DEVICE", as in "030200:2330".
    std::span<const std::string_view> pci_kinds;

    std::string_view driver;         ///< The kernel's module.
    std::string_view driver_key;     ///< Of its version, among a record's.
    std::string_view health_worker;  ///< It has `gpu-health`, `gpu-watch` and `gpu-use`.

    /// The shipped suite of external commands that measures them. Empty where our own workers do.
    std::string_view suite;

    std::string_view visible_devices;  ///< The variable by which a scheduler hides some.
    std::string_view device_file;      ///< A regular expression for what a program on a GPU has open.

    std::string_view resource;            ///< In Kubernetes, as are the next two.
    std::string_view partition_resource;  ///< A pattern.
    std::string_view node_label;          ///< Its operator sets it to "true".
};

/// Class 03 is a display or 3D controller, which leaves out NVSwitches and audio functions.
inline constexpr auto nvidia_pci_kinds = std::to_array<std::string_view>({"03*"});

/// From the MI300 on they are processing accelerators. Before, they were "other display controllers", as
/// some integrated Radeons are too, so there the device's number decides: MI25, MI50, MI100, MI200, MI300.
inline constexpr auto instinct_pci_kinds =
    std::to_array<std::string_view>({"1200*", "0380*:6860", "0380*:66a0", "0380*:66a1", "0380*:738*",
                                     "0380*:7390", "0380*:740*", "0380*:7410", "0380*:74a*", "0380*:74b*"});

inline constexpr GpuVendor nvidia_vendor{.name = "NVIDIA",
                                         .pci_id = "10de",
                                         .pci_kinds = nvidia_pci_kinds,
                                         .driver = "nvidia",
                                         .driver_key = "nvidia-driver",
                                         .health_worker = "nvml",
                                         .visible_devices = "CUDA_VISIBLE_DEVICES",
                                         .device_file = R"(^/dev/nvidia\d+$)",
                                         .resource = "nvidia.com/gpu",
                                         .partition_resource = "nvidia.com/mig-*",
                                         .node_label = "nvidia.com/gpu.present"};

inline constexpr GpuVendor amd_vendor{.name = "AMD",
                                      .pci_id = "1002",
                                      .pci_kinds = instinct_pci_kinds,
                                      .driver = "amdgpu",
                                      .driver_key = "amdgpu-driver",
                                      .health_worker = "amdgpu",
                                      .suite = "amd",
                                      .visible_devices = "ROCR_VISIBLE_DEVICES",
                                      .device_file = "^/dev/kfd$",
                                      .resource = "amd.com/gpu",
                                      .partition_resource = "amd.com/*px_nps*",
                                      .node_label = "feature.node.kubernetes.io/amd-gpu"};

/// A node that has GPUs of several is taken for the first's.
inline constexpr std::array gpu_vendors{&nvidia_vendor, &amd_vendor};

}  // namespace fleetvet::inline core
