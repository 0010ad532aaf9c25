// Stands in for libnvidia-ml.so.1.

#include <algorithm>
#include <cstring>
#include <vector>

#include "microbench/nvml/api.hpp"
#include "tests/gpu_standin/node.hpp"

using namespace fleetvet::standin;
namespace nvml = fleetvet::microbench::nvml;
using nvml::Device;
using nvml::Status;

struct fleetvet::microbench::nvml::OpaqueDevice {
    int gpu = 0;
};

namespace {

constexpr auto uninitialized = static_cast<Status>(1);
constexpr auto unknown = static_cast<Status>(999);
constexpr auto driver_not_loaded = static_cast<Status>(9);

std::atomic<int> users = 0;

/// A container sees only its own GPUs, numbered from 0.
std::vector<nvml::OpaqueDevice>& listed() {
    static std::vector<nvml::OpaqueDevice> devices = [] {
        std::vector<nvml::OpaqueDevice> found;
        for (int gpu = 0; gpu < gpu_count(); ++gpu) {
            if (!is_set("hidden", gpu)) found.push_back({gpu});
        }
        return found;
    }();
    return devices;
}

Status state_of(Device device) {
    if (users == 0) return refuse(uninitialized, "NVML is used before nvmlInit");
    if (is_set("hang_nvml", device->gpu)) hang();
    if (!is_lost(device->gpu)) return Status::success;
    if (is_set("lost_status", device->gpu))
        return static_cast<Status>(static_cast<int>(setting("lost_status", device->gpu)));
    return is_set("lost_unknown") ? unknown : Status::gpu_is_lost;
}

template <typename Number, typename Value>
Status give(Device device, Number* out, Value value, bool supported = true) {
    if (const Status status = state_of(device); status != Status::success) return status;
    if (!supported) return Status::not_supported;
    *out = static_cast<Number>(value);
    return Status::success;
}

Status give_text(const std::string& text, char* out, unsigned size) {
    if (text.size() >= size) return Status::insufficient_size;
    std::memcpy(out, text.c_str(), text.size() + 1);
    return Status::success;
}

/// A setting below 0 is not supported.
template <typename Number>
Status give_setting(Device device, Number* out, const char* name, double more = 0) {
    const double value = setting(name, device->gpu);
    return give(device, out, std::max(value, 0.0) + more, value >= 0);
}

std::string text_or(const char* name, int gpu, const std::string& fallback) {
    const std::string given = text_setting(name, gpu);
    return given.empty() ? fallback : given;
}

double under_load(const char* per_load, int gpu) {
    return setting(per_load, gpu) * static_cast<double>(times_remembered(gpu, "load"));
}

bool is_asleep(int gpu) {
    return setting("idle_state", gpu) > 2 && !usage(gpu).loaded;
}

/// Every link has a few errors from long ago.
double link_errors(int gpu, unsigned link, int counter) {
    if (link != 2 || counter == nvml::nvlink_replay) return 3;
    return 3 + under_load(
                   counter == nvml::nvlink_recovery ? "nvlink_recoveries_per_load" : "nvlink_errors_per_load",
                   gpu);
}

constexpr unsigned mps_server_pid = 70;

Status give_processes(Device device, const std::vector<unsigned>& pids, unsigned* count,
                      nvml::ProcessInfo* out) {
    const unsigned room = *count;
    if (const Status status = give(device, count, pids.size()); status != Status::success) return status;
    if (*count > room) return Status::insufficient_size;
    for (const unsigned pid : pids) *out++ = {.pid = pid};
    return Status::success;
}

Status give_field(Device device, nvml::FieldValue& value) {
    const int gpu = device->gpu;
    const auto nanoseconds = [&](const char* name, double more_us) {
        const Status status = give_setting(device, &value.bits, name, more_us);
        value.bits *= 1000;
        return status;
    };
    value.type = nvml::ValueType::uint64;
    switch (value.field) {
        case 208: return give(device, &value.bits, link_errors(gpu, value.scope, 2), is_set("nvlink5"));
        case 215: return give(device, &value.bits, link_errors(gpu, value.scope, 1), is_set("nvlink5"));
        case 230: {
            // Only the member that the type names is written, so the rest of the union may hold anything.
            value.type = nvml::ValueType::uint32;
            const Status status = give_setting(device, &value.bits, "recovery_action");
            value.bits |= 0xdeadULL << 32;
            return status;
        }
        case 269: return nanoseconds("sw_thermal_us", 0);
        case 271: return nanoseconds("power_brake_us", under_load("power_brake_us_per_load", gpu));
        default: return Status::not_supported;
    }
}

}  // namespace

extern "C" {

Status nvmlInit_v2() {
    if (is_set("no_driver")) return driver_not_loaded;
    ++users;
    count_handles(+1);
    return Status::success;
}

Status nvmlShutdown() {
    --users;
    count_handles(-1);
    return Status::success;
}

const char* nvmlErrorString(Status status) {
    switch (status) {
        case Status::gpu_is_lost: return "GPU is lost";
        case Status::not_supported: return "Not Supported";
        default: return status == driver_not_loaded ? "Driver Not Loaded" : "Unknown Error";
    }
}

Status nvmlSystemGetDriverVersion(char* out, unsigned size) {
    return give_text(text_or("driver", -1, "0.0-standin"), out, size);
}

Status nvmlDeviceGetCount_v2(unsigned* count) {
    *count = static_cast<unsigned>(listed().size());
    return users > 0 ? Status::success : refuse(uninitialized, "NVML is used before nvmlInit");
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
    if (index >= listed().size()) return refuse(Status::invalid_argument, "there is no such GPU index");
    return give(&listed()[index], device, &listed()[index]);
}

Status nvmlDeviceGetName(Device device, char* out, unsigned size) {
    return give_text(model(device->gpu), out, size);
}

Status nvmlDeviceGetUUID(Device device, char* out, unsigned size) {
    return give_text(uuid(device->gpu), out, size);
}

Status nvmlDeviceGetVbiosVersion(Device device, char* out, unsigned size) {
    return give_text(text_or("vbios", device->gpu, "00.00.00.00.01"), out, size);
}

Status nvmlDeviceGetSerial(Device device, char* out, unsigned size) {
    const std::string serial = text_or("serial", device->gpu, std::to_string(1000 + device->gpu));
    return serial == "N/A" ? Status::not_supported : give_text(serial, out, size);
}

Status nvmlDeviceGetPciInfo_v3(Device device, nvml::PciInfo* pci) {
    const auto domain = static_cast<unsigned>(setting("pci_domain", device->gpu));
    return give(device, pci, nvml::PciInfo{.domain = domain, .bus = pci_bus(device->gpu)});
}

Status nvmlDeviceGetNumaNodeId(Device device, unsigned* node) {
    return give(device, node, 2 + device->gpu, is_set("coherent"));
}

Status nvmlDeviceGetEccMode(Device device, unsigned* current, unsigned* pending) {
    *pending = 1;
    return give(device, current, setting("ecc", device->gpu));
}

Status nvmlDeviceGetPersistenceMode(Device device, unsigned* mode) {
    return give(device, mode, setting("persistence", device->gpu));
}

Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
    *pending = 0;
    return give(device, current, setting("mig", device->gpu));
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, nvml::ProcessInfo* out) {
    const int gpu = device->gpu;
    const auto earlier = static_cast<int>(setting("intruder_after", gpu));
    const bool intruder = (earlier >= 0 && usage(earlier).loaded) ||
                          (is_set("intruder_at", gpu) &&
                           static_cast<double>(usage(gpu).products) >= setting("intruder_at", gpu));
    std::vector<unsigned> pids(
        static_cast<std::size_t>(setting("busy", gpu) + usage(gpu).has_context + intruder), 90);
    if (is_set("mps", gpu)) pids.push_back(mps_server_pid);
    return give_processes(device, pids, count, out);
}

Status nvmlDeviceGetMPSComputeRunningProcesses_v3(Device device, unsigned* count, nvml::ProcessInfo* out) {
    return give_processes(device, std::vector<unsigned>(setting("mps", device->gpu) > 1 ? 1 : 0, 80), count,
                          out);
}

Status nvmlSystemGetProcessName(unsigned pid, char* out, unsigned size) {
    return give_text(pid == mps_server_pid ? "/usr/bin/nvidia-cuda-mps-server" : "python", out, size);
}

Status nvmlDeviceGetTotalEccErrors(Device device, int kind, int span, unsigned long long* count) {
    const int gpu = device->gpu;
    const double recent = kind == 0 ? setting("ecc_corrected", gpu) + under_load("ecc_per_load", gpu)
                                    : setting("ecc_uncorrected", gpu);
    const double total = span == 0 ? recent * setting("persistence") : recent + setting("ecc_older", gpu);
    return give(device, count, std::max(total, 0.0), setting("ecc", gpu) > 0);
}

Status nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                                 unsigned* failed) {
    if (setting("capability") < 80) return Status::not_supported;
    give_setting(device, corrected, "rows_corrected");
    give_setting(device, pending, "remap_pending");
    give_setting(device, failed, "remap_failed");
    return give_setting(device, uncorrected, "rows_uncorrected");
}

Status nvmlDeviceGetRetiredPagesPendingStatus(Device device, unsigned* pending) {
    return give_setting(device, pending, "remap_pending");
}

Status nvmlDeviceGetSramEccErrorStatus(Device device, nvml::SramErrors* errors) {
    if (errors->version != (1U << 24 | 104))
        return refuse(Status::version_mismatch, "there is no such version");
    return give_setting(device, &errors->threshold_exceeded, "sram_threshold");
}

Status nvmlDeviceGetRepairStatus(Device device, nvml::RepairStatus* repair) {
    if (repair->version != (1U << 24 | 12))
        return refuse(Status::version_mismatch, "there is no such version");
    give_setting(device, &repair->channel_pending, "channel_repair");
    return give_setting(device, &repair->tpc_pending, "tpc_repair");
}

Status nvmlDeviceGetUnrepairableMemoryFlag_v1(Device device, unsigned* flag) {
    return give_setting(device, flag, "unrepairable");
}

Status nvmlDeviceValidateInforom(Device device) {
    return is_set("inforom_corrupt", device->gpu) ? Status::corrupted_inforom : state_of(device);
}

Status nvmlDeviceGetGpuFabricInfo(Device device, nvml::FabricInfoV1* info) {
    info->status = static_cast<Status>(static_cast<int>(setting("fabric_status", device->gpu)));
    return give_setting(device, &info->state, "fabric_state");
}

Status nvmlDeviceGetGpuFabricInfoV(Device device, nvml::FabricInfo* info) {
    if (info->version >> 24 > setting("fabric_version")) return Status::version_mismatch;
    if (info->version != (3U << 24 | 40) && info->version != (2U << 24 | 36))
        return refuse(Status::version_mismatch, "there is no such version");
    info->status = static_cast<Status>(static_cast<int>(setting("fabric_status", device->gpu)));
    info->health_mask = static_cast<unsigned>(setting("fabric_health", device->gpu));
    return give_setting(device, &info->state, "fabric_state");
}

Status nvmlDeviceGetPerformanceState(Device device, unsigned* state) {
    return give_setting(device, state, is_asleep(device->gpu) ? "idle_state" : "state");
}

Status nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* width) {
    return is_asleep(device->gpu) ? give(device, width, 4) : give_setting(device, width, "pcie_width");
}

Status nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* width) {
    return give_setting(device, width, "pcie_max_width");
}

Status nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
    return is_asleep(device->gpu) ? give(device, generation, 1)
                                  : give_setting(device, generation, "pcie_generation");
}

Status nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
    return give_setting(device, generation, "pcie_max_generation");
}

Status nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
    return give_setting(device, count, "pcie_replays", under_load("pcie_replays_per_load", device->gpu));
}

Status nvmlDeviceGetNvLinkState(Device device, unsigned link, unsigned* active) {
    if (link >= 18) return Status::invalid_argument;
    return give(device, active, link < setting("nvlinks", device->gpu), is_set("nvlinks"));
}

Status nvmlDeviceGetNvLinkErrorCounter(Device device, unsigned link, int counter, unsigned long long* count) {
    return give(device, count, link_errors(device->gpu, link, counter),
                link < setting("nvlinks", device->gpu) && !is_set("nvlink5"));
}

Status nvmlDeviceGetFieldValues(Device device, int count, nvml::FieldValue* values) {
    for (nvml::FieldValue* value = values; value != values + count; ++value)
        value->status = give_field(device, *value);
    return state_of(device);
}

Status nvmlDeviceGetClockInfo(Device device, int clock, unsigned* megahertz) {
    return give(device, megahertz,
                setting("sm_clock", device->gpu) * setting("gemm_speed", device->gpu) *
                    (is_overheated(device->gpu) ? 0.7 : 1),
                clock == 1);
}

Status nvmlDeviceGetTemperature(Device device, int /*sensor*/, unsigned* celsius) {
    return give(device, celsius, is_overheated(device->gpu) ? 90 : 60);
}

Status nvmlDeviceGetUtilizationRates(Device device, nvml::Utilization* rates) {
    return give(device, rates, nvml::Utilization{is_set("busy", device->gpu) ? 100U : 0U, 7},
                !is_set("mig", device->gpu));
}

Status nvmlDeviceGetPowerUsage(Device device, unsigned* milliwatts) {
    return give(device, milliwatts, 99'000);
}

Status nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* milliwatts) {
    return give(device, milliwatts, 1000 * std::max(setting("power_limit", device->gpu), 0.0));
}

Status nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* reasons) {
    const int gpu = device->gpu;
    const bool hot = is_overheated(gpu) || setting("hw_thermal", gpu) > 0;
    return give(device, reasons, (hot ? 0x48U : 0x4U) | (setting("power_brake", gpu) > 0 ? 0x88U : 0U));
}

}  // extern "C"
