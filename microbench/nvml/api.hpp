#pragma once

// The part of NVML's binary interface that fleetvet uses, so that it builds without nvml.h.
// tests/microbench/gpu/nvml_api_check.cc holds it against the real header wherever that is installed.

#include <array>
#include <cstddef>

namespace fleetvet::microbench::nvml {

struct OpaqueDevice;
using Device = OpaqueDevice*;

enum class Status : int {
    success = 0,
    invalid_argument = 2,
    not_supported = 3,
    no_permission = 4,
    insufficient_size = 7,
    insufficient_power = 8,
    irq_issue = 11,
    function_not_found = 13,
    corrupted_inforom = 14,
    gpu_is_lost = 15,
    reset_required = 16,
    blocked_by_system = 17,
    version_mismatch = 25,
};

inline constexpr unsigned text_size = 96;  ///< Holds any name, UUID or version.
inline constexpr unsigned max_nvlinks = 36;
inline constexpr int ecc_corrected = 0;
inline constexpr int ecc_uncorrected = 1;
inline constexpr int ecc_volatile = 0;
inline constexpr int ecc_aggregate = 1;
inline constexpr int clock_sm = 1;
inline constexpr int sensor_gpu = 0;

inline constexpr int nvlink_replay = 0;
inline constexpr int nvlink_recovery = 1;
inline constexpr int nvlink_crc_flit = 2;
inline constexpr unsigned nvlink_state_sleep = 2;

inline constexpr unsigned field_retired_single_bit = 29;
inline constexpr unsigned field_retired_double_bit = 30;
inline constexpr unsigned field_nvlink_replay = 161;
inline constexpr unsigned field_nvlink_recovery = 162;
inline constexpr unsigned field_nvlink_crc = 163;
inline constexpr unsigned field_nvlink_state = 165;
inline constexpr unsigned field_nvlink5_receive_errors = 208;
inline constexpr unsigned field_nvlink5_recoveries = 215;
inline constexpr unsigned field_recovery_action = 230;

/// Nanoseconds for which the clocks were held back.
inline constexpr unsigned field_power_cap_time = 74;
inline constexpr unsigned field_software_thermal_time = 269;
inline constexpr unsigned field_hardware_thermal_time = 270;
inline constexpr unsigned field_power_brake_time = 271;
inline constexpr unsigned slowdown_fields_moved_by = 18;  ///< The last three began at 251.

inline constexpr unsigned fabric_degraded_bandwidth_shift = 0;
inline constexpr unsigned fabric_route_recovery_shift = 2;
inline constexpr unsigned fabric_route_unhealthy_shift = 4;
inline constexpr unsigned fabric_access_timeout_shift = 6;
inline constexpr unsigned fabric_configuration_shift = 8;
inline constexpr unsigned char fabric_unhealthy = 2;
inline constexpr unsigned char fabric_limited_capacity = 3;

inline constexpr unsigned long long reason_power_cap = 0x4;
inline constexpr unsigned long long reason_hardware_slowdown = 0x8;
inline constexpr unsigned long long reason_software_thermal = 0x20;
inline constexpr unsigned long long reason_hardware_thermal = 0x40;
inline constexpr unsigned long long reason_power_brake = 0x80;

struct PciInfo {
    std::array<char, 16> legacy_bus_id;
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned device_id;
    unsigned subsystem_id;
    std::array<char, 32> bus_id;
};

/// What a structure that has versions carries as its first member.
constexpr unsigned struct_version(unsigned size_bytes, unsigned number) {
    return size_bytes | (number << 24U);
}

struct SramErrors {
    unsigned version = struct_version(sizeof(SramErrors), 1);
    std::array<unsigned long long, 11> counts{};
    unsigned threshold_exceeded = 0;
};

struct RepairStatus {
    unsigned version = struct_version(sizeof(RepairStatus), 1);
    unsigned channel_pending = 0;
    unsigned tpc_pending = 0;
};

struct FabricInfoV1 {
    std::array<unsigned char, 16> cluster{};
    Status status = Status::success;
    unsigned clique = 0;
    unsigned char state = 0;
};

/// Version 3. Version 2 ends before `health_summary`.
struct FabricInfo {
    unsigned version = struct_version(sizeof(FabricInfo), 3);
    std::array<unsigned char, 16> cluster{};
    Status status = Status::success;
    unsigned clique = 0;
    unsigned char state = 0;
    unsigned health_mask = 0;
    unsigned char health_summary = 0;
};
inline constexpr unsigned fabric_info_v2 = struct_version(offsetof(FabricInfo, health_summary), 2);

struct ProcessInfo {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

/// In percent, over the driver's last period of sampling.
struct Utilization {
    unsigned gpu = 0;
    unsigned memory = 0;
};

enum class ValueType : int { real, uint32, ulong, uint64, int64, int32, uint16 };

struct FieldValue {
    unsigned field;
    unsigned scope;
    long long timestamp;
    long long latency_us;
    ValueType type;
    Status status;
    unsigned long long bits;  ///< A union, whose member `type` names.
};

/// An entry point, by its exported name and its arguments.
template <typename... Arguments>
struct Function {
    using Pointer = Status (*)(Arguments...);
    const char* name;
};

using Reading = Function<Device, unsigned*>;
using ProcessList = Function<Device, unsigned*, ProcessInfo*>;
using Text = Function<Device, char*, unsigned>;

inline constexpr Function<> init{"nvmlInit_v2"};
inline constexpr Function<> shutdown{"nvmlShutdown"};
inline constexpr Function<char*, unsigned> driver_version{"nvmlSystemGetDriverVersion"};
inline constexpr Function<unsigned*> device_count{"nvmlDeviceGetCount_v2"};
inline constexpr Function<unsigned, Device*> device_by_index{"nvmlDeviceGetHandleByIndex_v2"};
inline constexpr Text name{"nvmlDeviceGetName"};
inline constexpr Text uuid{"nvmlDeviceGetUUID"};
inline constexpr Text vbios_version{"nvmlDeviceGetVbiosVersion"};
inline constexpr Function<Device, PciInfo*> pci_info{"nvmlDeviceGetPciInfo_v3"};
inline constexpr Function<Device, unsigned*, unsigned*> mig_mode{"nvmlDeviceGetMigMode"};
inline constexpr Function<Device, unsigned*, unsigned*> ecc_mode{"nvmlDeviceGetEccMode"};
inline constexpr Reading persistence_mode{"nvmlDeviceGetPersistenceMode"};
inline constexpr ProcessList processes{"nvmlDeviceGetComputeRunningProcesses_v3"};
inline constexpr ProcessList mps_clients{"nvmlDeviceGetMPSComputeRunningProcesses_v3"};
inline constexpr Function<unsigned, char*, unsigned> process_name{"nvmlSystemGetProcessName"};
inline constexpr Text serial{"nvmlDeviceGetSerial"};
inline constexpr Reading memory_numa_node{"nvmlDeviceGetNumaNodeId"};
inline constexpr Function<Device, SramErrors*> sram_errors{"nvmlDeviceGetSramEccErrorStatus"};
inline constexpr Function<Device, RepairStatus*> repair_status{"nvmlDeviceGetRepairStatus"};
inline constexpr Reading unrepairable_memory{"nvmlDeviceGetUnrepairableMemoryFlag_v1"};
inline constexpr Function<Device> validate_inforom{"nvmlDeviceValidateInforom"};
inline constexpr Function<Device, FabricInfo*> fabric_info{"nvmlDeviceGetGpuFabricInfoV"};
inline constexpr Function<Device, FabricInfoV1*> first_fabric_info{"nvmlDeviceGetGpuFabricInfo"};
inline constexpr Function<Device, int, int, unsigned long long*> ecc_errors{"nvmlDeviceGetTotalEccErrors"};
inline constexpr Function<Device, unsigned*, unsigned*, unsigned*, unsigned*> remapped_rows{
    "nvmlDeviceGetRemappedRows"};
inline constexpr Reading retirement_pending{"nvmlDeviceGetRetiredPagesPendingStatus"};
inline constexpr Reading performance_state{"nvmlDeviceGetPerformanceState"};
inline constexpr Reading pcie_width{"nvmlDeviceGetCurrPcieLinkWidth"};
inline constexpr Reading pcie_max_width{"nvmlDeviceGetMaxPcieLinkWidth"};
inline constexpr Reading pcie_generation{"nvmlDeviceGetCurrPcieLinkGeneration"};
inline constexpr Reading pcie_max_generation{"nvmlDeviceGetMaxPcieLinkGeneration"};
inline constexpr Reading pcie_replays{"nvmlDeviceGetPcieReplayCounter"};
inline constexpr Function<Device, unsigned, unsigned*> nvlink_active{"nvmlDeviceGetNvLinkState"};
inline constexpr Function<Device, unsigned, int, unsigned long long*> nvlink_errors{
    "nvmlDeviceGetNvLinkErrorCounter"};
inline constexpr Function<Device, int, FieldValue*> field_values{"nvmlDeviceGetFieldValues"};
inline constexpr Function<Device, int, unsigned*> clock_mhz{"nvmlDeviceGetClockInfo"};
inline constexpr Function<Device, int, unsigned*> temperature{"nvmlDeviceGetTemperature"};
inline constexpr Function<Device, Utilization*> utilization{"nvmlDeviceGetUtilizationRates"};
inline constexpr Reading power_milliwatts{"nvmlDeviceGetPowerUsage"};
inline constexpr Reading power_limit_milliwatts{"nvmlDeviceGetEnforcedPowerLimit"};
inline constexpr Function<Device, unsigned long long*> clock_reasons{
    "nvmlDeviceGetCurrentClocksEventReasons"};
/// The name of `clock_reasons` in older drivers.
inline constexpr Function<Device, unsigned long long*> throttle_reasons{
    "nvmlDeviceGetCurrentClocksThrottleReasons"};

}  // namespace fleetvet::microbench::nvml
