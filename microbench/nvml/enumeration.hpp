#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/results/record.hpp"
#include "microbench/nvml/library.hpp"

namespace fleetvet::microbench {

/// One of the node's GPUs, as the PCI bus and the driver know it.
struct NodeGpu {
    enum class State {
        ready,
        hidden,    ///< A container or cgroup keeps it from this process.
        broken,    ///< Certainly out of order.
        unusable,  ///< It does not answer, for a reason that may not be its own.
    };

    std::string name;     ///< "gpu3": its place in PCI bus order among all of the node's GPUs.
    std::string address;  ///< "0000:3b:00.0". This and the next two are empty where nobody tells.
    std::string uuid;
    std::string model;
    State state = State::ready;
    std::string problem;        ///< Why it is broken or unusable.
    nvml::HardwareFault fault;  ///< If it is broken.
    bool mig = false;
    nvml::Device handle = nullptr;  ///< Set when it is ready.

    /// A record about this GPU.
    [[nodiscard]] Record record() const { return {.device = name, .device_id = uuid, .model = model}; }

    /// The record that says why it is broken or unusable.
    [[nodiscard]] Record problem_record() const;
};

struct GpuEnumeration {
    std::shared_ptr<const nvml::Library> nvml;  ///< Null when the driver does not answer.
    std::string driver_problem;                 ///< Why it does not.
    std::vector<NodeGpu> gpus;                  ///< In PCI bus order.

    /// What to report when no GPU can be reached, for `reason`: `unsupported` on a machine that has
    /// none, and `error` where the bus shows some, so that a dead driver never passes as healthy.
    [[nodiscard]] Record absence_record(const std::string& reason) const;
};

/// Finds the node's GPUs without starting CUDA, whatever CUDA_VISIBLE_DEVICES says.
[[nodiscard]] GpuEnumeration enumerate_gpus();

struct GpuLoss {
    std::string proof;
    nvml::HardwareFault fault;
};

/// Nothing unless a GPU that was ready has stopped answering.
[[nodiscard]] std::optional<GpuLoss> loss_of(const nvml::Library& library, const NodeGpu& gpu);

/// A GPU's address as sysfs spells it, and its folder there.
[[nodiscard]] std::string pci_address(unsigned domain, unsigned bus, unsigned device);
[[nodiscard]] std::filesystem::path pci_folder(const std::string& address);

}  // namespace fleetvet::microbench
