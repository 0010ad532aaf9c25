#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fleetvet::fleet {

/// The site's settings for each engine; docs/reference/configuration.md lists the keys. `options` are passed
/// to the engine's client as they are.
struct EngineSettings {
    struct Ssh {
        std::vector<std::string> options;
    } ssh;

    struct Mpi {
        std::vector<std::string> options;
    } mpi;

    struct Slurm {
        std::string partition;             ///< Empty for one that the node is in.
        std::vector<std::string> options;  ///< For sbatch, such as --account.
        bool wake = false;  ///< Whether nodes that are powered down are started to be measured.
    } slurm;

    struct Kubernetes {
        std::vector<std::string> options;  ///< For kubectl, such as --context.
        std::string name_space = "fleetvet";
        std::string image;
        std::string priority_class = "fleetvet";
        std::string gpu_resource = "nvidia.com/gpu";
        std::string dra_driver = "gpu.nvidia.com";  ///< Its DeviceClass of whole GPUs has the same name.
        std::vector<std::string> rdma_resources = {"rdma/*", "*/*rdma*"};  ///< Patterns.
        std::filesystem::path pod_patch;  ///< JSON that is merged into the Job's pod template.
    } kubernetes;

    /// The site's own commands, in which an argument that is {node} or {reason} is replaced.
    struct Commands {
        std::vector<std::string> hold;
        std::vector<std::string> release;
    } commands;

    /// 12 hexadecimal digits that mark the jobs of one store.
    std::string store_id;
};

}  // namespace fleetvet::fleet
