#include "agent/doctor/doctor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/health/gpu_health.hpp"
#include "agent/health/hip_commands.hpp"
#include "agent/health/xid.hpp"
#include "agent/inventory/cohort.hpp"
#include "agent/state/node_lock.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;
using Status = Check::Status;

Check check_processors(const Inventory& inventory) {
    return {"cpu", Status::ok,
            fmt::format("{}: {}, {}, {:.0f} GiB", inventory.cpu_model, counted(inventory.cores, "core"),
                        counted(inventory.numa_nodes, "NUMA node"),
                        static_cast<double>(inventory.memory_bytes) / 0x1p30)};
}

Check check_gpus(const Inventory& inventory, const Cohort& cohort, const fs::path& memory) {
    if (!cohort.vanished_gpus.empty()) {
        return {"gpu", Status::problem,
                fmt::format("this node had {}, and none is on the PCI bus now",
                            join(cohort.vanished_gpus, " and ")),
                "power-cycle or reseat; if they were removed on purpose, delete " + memory.string()};
    }
    if (inventory.gpus.empty())
        return {"gpu", Status::absent, "no NVIDIA GPU or AMD Instinct is on the PCI bus"};
    if (const auto foreign = foreign_gpus_record(inventory))
        return {"gpu", Status::problem, foreign->detail, "give each vendor's GPUs nodes of their own"};
    const GpuVendor& vendor = *inventory.gpu_vendor;
    const std::string found = counted(inventory.gpus.size(), fmt::format("{} GPU", vendor.name));
    const auto driver = inventory.versions.find(std::string(vendor.driver_key));
    if (driver != inventory.versions.end() && driver->second != driver_not_loaded)
        return {"gpu", Status::ok, fmt::format("{}, driver {}", found, driver->second)};
    return {"gpu", Status::problem, found + " on the PCI bus, but no driver is loaded",
            fmt::format("install {}'s driver, or load it with `modprobe {}`", vendor.name, vendor.driver)};
}

/// Whether the commands of the suite `amd` could measure the node's GPUs.
std::vector<Check> examine_rocm(const MonitorContext& context) {
    const std::vector<platform::KfdDevice> devices = hip_devices_of(context);
    std::vector<Check> checks{
        {"rocm", Status::ok, counted(devices.size(), "HIP device") + ", which `--suite amd` measures"}};
    if (devices.size() < context.inventory.gpus.size()) {
        checks[0] = {
            "rocm", Status::problem,
            fmt::format("HIP can use {} of the {} GPUs", devices.size(), context.inventory.gpus.size()),
            "join the group that owns /dev/kfd and /dev/dri/renderD*, and ask for the whole node"};
    }
    for (const std::string tool : {"TransferBench", "all_reduce_perf"}) {
        if (platform::find_program(tool) || platform::find_program("/opt/rocm/bin/" + tool)) continue;
        checks.push_back({"rocm", Status::warning, tool + " is not on PATH or in /opt/rocm/bin",
                          "install it, or leave it out of a copy of the suite `amd`"});
    }
    return checks;
}

Check check_kernel_log(const fs::path& root) {
    const auto problem = kernel_log_problem(root);
    if (!problem) return {"kernel log", Status::ok, "readable, so Xids are seen"};
    return {"kernel log", Status::warning, "Xids are not seen, so this node is inconclusive: " + *problem,
            "if that cannot be, accept it with `kernel_log: optional` in the config"};
}

std::string_view cure_for_missing(std::string_view worker, Hardware hardware) {
    if (worker == "mpi") return "install libopenmpi-dev and libpmix-dev, and build again";
    if (worker == "cudnn") return "install the CUDA toolkit and cuDNN 9, and build again";
    if (hardware == Hardware::host)
        return "build again with scripts/run, and copy bin, libexec and share together";
    if (hardware == Hardware::rdma) return "install libibverbs-dev, and build again";
    return "install the CUDA toolkit with cuBLAS and NCCL, and build again; the configure summary says what "
           "it missed";
}

/// A worker that is called with no benchmark prints its usage and exits with 2, which shows that its
/// libraries load.
Check check_worker(std::string_view worker, const std::vector<const CatalogueEntry*>& entries,
                   const Inventory& inventory) {
    std::vector<std::string> names;
    bool needed = false;
    for (const CatalogueEntry* entry : entries) {
        names.emplace_back(entry->name);
        needed = needed || (has_hardware(inventory, entry->hardware) && !entry->optional);
    }
    const std::string topic = fmt::format("worker {}", worker);
    // A node can be vouched for without MPI.
    const Status lacking = needed && worker != "mpi" ? Status::problem : Status::absent;
    const fs::path program = worker_program(worker);
    if (!is_built(worker)) {
        return {topic, lacking, "not built, so there is no " + join(names, ", "),
                std::string(cure_for_missing(worker, entries[0]->hardware))};
    }
    const platform::ProcessResult result =
        platform::run_process({.arguments = {program}, .timeout = std::chrono::seconds{30}});
    if (result.ending == platform::Ending::exited && result.code == 2)
        return {topic, Status::ok, join(names, ", ")};
    return {topic, lacking, "it " + describe(result),
            "install the library that it names or add it to LD_LIBRARY_PATH, or build on this system"};
}

Check check_lock(const AgentSettings& settings) {
    try {
        if (take_node_lock({}, settings.lock_files)) return {"lock", Status::ok, "free"};
        return {"lock", Status::warning, "another run is using this node",
                "wait for it, or give `run` a --wait"};
    } catch (const Error& error) {
        return {"lock", Status::problem, error.what()};
    }
}

Check check_state_folder(const fs::path& folder) {
    fs::path existing = fs::absolute(folder);
    for (std::error_code ignored; !fs::exists(existing, ignored) && existing.has_relative_path();)
        existing = existing.parent_path();
    if (::access(existing.c_str(), W_OK | X_OK) == 0) return {"state", Status::ok, folder.string()};
    return {"state", Status::warning,
            fmt::format("{} cannot be written, so this node's cohort is not remembered", folder.string()),
            "set XDG_STATE_HOME to a folder that lasts, or name the cohort in the config"};
}

}  // namespace

std::string_view to_string(Check::Status status) {
    constexpr std::array names{"ok", "absent", "warning", "problem"};
    return names.at(static_cast<std::size_t>(status));
}

std::vector<Check> examine_node(const AgentSettings& settings) {
    const Inventory inventory = take_inventory(settings.root);
    const std::string& node = settings.node;
    const fs::path state = state_folder_of(settings);
    const fs::path memory = cohort_file(state, node);
    const Cohort cohort = derive_cohort(inventory, memory);

    std::vector<std::string> versions;
    for (const auto& [name, version] : inventory.versions) versions.push_back(name + ' ' + version);
    std::vector<Check> checks{{"node", Status::ok, node},
                              {"cohort", Status::ok, settings.cohort.empty() ? cohort.name : settings.cohort},
                              {"versions", Status::ok, join(versions, ", ")},
                              check_processors(inventory),
                              check_gpus(inventory, cohort, memory)};
    if (!inventory.gpus.empty()) checks.push_back(check_kernel_log(settings.root));
    const platform::Variables platform = platform_settings(settings.root);
    platform::Variables environment = platform;
    environment.merge(profile_additions(settings.profile, platform, inventory));
    if (inventory.gpu_vendor == &amd_vendor) {
        std::ranges::move(
            examine_rocm({.inventory = inventory, .root = settings.root, .environment = environment}),
            std::back_inserter(checks));
    }
    std::ranges::move(examine_rdma(settings.root, environment), std::back_inserter(checks));
    std::ranges::move(examine_sensors(settings.root), std::back_inserter(checks));

    std::map<std::string_view, std::vector<const CatalogueEntry*>> by_worker;
    for (const CatalogueEntry& entry : catalogue()) by_worker[entry.worker].push_back(&entry);
    for (const auto& [worker, entries] : by_worker)
        checks.push_back(check_worker(worker, entries, inventory));

    checks.push_back(check_lock(settings));
    checks.push_back(check_state_folder(state));
    std::ranges::move(examine_settings(settings.profile, platform, inventory), std::back_inserter(checks));
    return checks;
}

}  // namespace fleetvet::agent
