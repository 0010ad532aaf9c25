// Holds microbench/nvml/api.hpp against NVIDIA's nvml.h, of driver 590 or later. It is compiled only where
// that header is installed, and its suffix keeps it from tools that expect every .cpp to be.

#include <nvml.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "health/gpu_status.hpp"
#include "microbench/nvml/api.hpp"

namespace fleetvet::microbench::nvml {
namespace {

/// Whether the two types are passed alike.
template <typename Ours, typename Real>
constexpr bool alike() {
    if constexpr (std::is_same_v<Ours, Device>) {
        return std::is_same_v<Real, nvmlDevice_t>;
    } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Real>) {
        return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Real>>();
    } else {
        return std::is_pointer_v<Ours> == std::is_pointer_v<Real> && sizeof(Ours) == sizeof(Real);
    }
}

template <typename... Ours, typename... Real>
constexpr bool matches(Function<Ours...> ours, std::string_view real_name,
                       nvmlReturn_t (* /*real*/)(Real...)) {
    return ours.name == real_name && (alike<Ours, Real>() && ...);
}

#define SAME_FUNCTION(ours, real) static_assert(matches(ours, #real, real))
#define SAME_VALUE(ours, real) static_assert(static_cast<long long>(ours) == static_cast<long long>(real))
#define SAME_MEMBER(Ours, ours, Real, real) \
    static_assert(offsetof(Ours, ours) == offsetof(Real, real) && sizeof(Ours::ours) == sizeof(Real::real))

SAME_FUNCTION(init, nvmlInit_v2);
SAME_FUNCTION(shutdown, nvmlShutdown);
SAME_FUNCTION(driver_version, nvmlSystemGetDriverVersion);
SAME_FUNCTION(device_count, nvmlDeviceGetCount_v2);
SAME_FUNCTION(device_by_index, nvmlDeviceGetHandleByIndex_v2);
SAME_FUNCTION(name, nvmlDeviceGetName);
SAME_FUNCTION(uuid, nvmlDeviceGetUUID);
SAME_FUNCTION(vbios_version, nvmlDeviceGetVbiosVersion);
SAME_FUNCTION(ecc_mode, nvmlDeviceGetEccMode);
SAME_FUNCTION(persistence_mode, nvmlDeviceGetPersistenceMode);
SAME_FUNCTION(pci_info, nvmlDeviceGetPciInfo_v3);
SAME_FUNCTION(mig_mode, nvmlDeviceGetMigMode);
SAME_FUNCTION(processes, nvmlDeviceGetComputeRunningProcesses_v3);
SAME_FUNCTION(mps_clients, nvmlDeviceGetMPSComputeRunningProcesses_v3);
SAME_FUNCTION(process_name, nvmlSystemGetProcessName);
SAME_FUNCTION(serial, nvmlDeviceGetSerial);
SAME_FUNCTION(memory_numa_node, nvmlDeviceGetNumaNodeId);
SAME_FUNCTION(sram_errors, nvmlDeviceGetSramEccErrorStatus);
SAME_FUNCTION(repair_status, nvmlDeviceGetRepairStatus);
SAME_FUNCTION(unrepairable_memory, nvmlDeviceGetUnrepairableMemoryFlag_v1);
SAME_FUNCTION(validate_inforom, nvmlDeviceValidateInforom);
SAME_FUNCTION(fabric_info, nvmlDeviceGetGpuFabricInfoV);
SAME_FUNCTION(first_fabric_info, nvmlDeviceGetGpuFabricInfo);
SAME_FUNCTION(ecc_errors, nvmlDeviceGetTotalEccErrors);
SAME_FUNCTION(remapped_rows, nvmlDeviceGetRemappedRows);
SAME_FUNCTION(retirement_pending, nvmlDeviceGetRetiredPagesPendingStatus);
SAME_FUNCTION(performance_state, nvmlDeviceGetPerformanceState);
SAME_FUNCTION(pcie_width, nvmlDeviceGetCurrPcieLinkWidth);
SAME_FUNCTION(pcie_max_width, nvmlDeviceGetMaxPcieLinkWidth);
SAME_FUNCTION(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration);
SAME_FUNCTION(pcie_max_generation, nvmlDeviceGetMaxPcieLinkGeneration);
SAME_FUNCTION(pcie_replays, nvmlDeviceGetPcieReplayCounter);
SAME_FUNCTION(nvlink_active, nvmlDeviceGetNvLinkState);
SAME_FUNCTION(nvlink_errors, nvmlDeviceGetNvLinkErrorCounter);
SAME_FUNCTION(field_values, nvmlDeviceGetFieldValues);
SAME_FUNCTION(clock_mhz, nvmlDeviceGetClockInfo);
SAME_FUNCTION(temperature, nvmlDeviceGetTemperature);
SAME_FUNCTION(utilization, nvmlDeviceGetUtilizationRates);
SAME_FUNCTION(power_milliwatts, nvmlDeviceGetPowerUsage);
SAME_FUNCTION(power_limit_milliwatts, nvmlDeviceGetEnforcedPowerLimit);
SAME_FUNCTION(clock_reasons, nvmlDeviceGetCurrentClocksEventReasons);
SAME_FUNCTION(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons);

SAME_VALUE(Status::success, NVML_SUCCESS);
SAME_VALUE(Status::invalid_argument, NVML_ERROR_INVALID_ARGUMENT);
SAME_VALUE(Status::not_supported, NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(Status::no_permission, NVML_ERROR_NO_PERMISSION);
SAME_VALUE(Status::insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE);
SAME_VALUE(Status::insufficient_power, NVML_ERROR_INSUFFICIENT_POWER);
SAME_VALUE(Status::irq_issue, NVML_ERROR_IRQ_ISSUE);
SAME_VALUE(Status::function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME_VALUE(Status::gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
SAME_VALUE(Status::reset_required, NVML_ERROR_RESET_REQUIRED);
SAME_VALUE(Status::blocked_by_system, NVML_ERROR_OPERATING_SYSTEM);
SAME_VALUE(text_size, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME_VALUE(text_size, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME_VALUE(ecc_corrected, NVML_MEMORY_ERROR_TYPE_CORRECTED);
SAME_VALUE(ecc_uncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME_VALUE(ecc_volatile, NVML_VOLATILE_ECC);
SAME_VALUE(ecc_aggregate, NVML_AGGREGATE_ECC);
SAME_VALUE(clock_sm, NVML_CLOCK_SM);
SAME_VALUE(sensor_gpu, NVML_TEMPERATURE_GPU);
SAME_VALUE(nvlink_replay, NVML_NVLINK_ERROR_DL_REPLAY);
SAME_VALUE(nvlink_recovery, NVML_NVLINK_ERROR_DL_RECOVERY);
SAME_VALUE(nvlink_crc_flit, NVML_NVLINK_ERROR_DL_CRC_FLIT);
SAME_VALUE(nvlink_state_sleep, NVML_NVLINK_STATE_SLEEP);
SAME_VALUE(field_nvlink_replay, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY);
SAME_VALUE(field_nvlink_recovery, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY);
SAME_VALUE(field_nvlink_crc, NVML_FI_DEV_NVLINK_ERROR_DL_CRC);
SAME_VALUE(field_nvlink_state, NVML_FI_DEV_NVLINK_GET_STATE);
SAME_VALUE(field_nvlink5_receive_errors, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS);
SAME_VALUE(field_nvlink5_recoveries, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS);
SAME_VALUE(field_recovery_action, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
SAME_VALUE(Status::corrupted_inforom, NVML_ERROR_CORRUPTED_INFOROM);
SAME_VALUE(Status::version_mismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME_VALUE(field_retired_single_bit, NVML_FI_DEV_RETIRED_SBE);
SAME_VALUE(field_retired_double_bit, NVML_FI_DEV_RETIRED_DBE);
SAME_VALUE(field_power_cap_time, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP);
SAME_VALUE(field_software_thermal_time, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN);
SAME_VALUE(field_hardware_thermal_time, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN);
SAME_VALUE(field_power_brake_time, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN);
SAME_VALUE(fabric_degraded_bandwidth_shift, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW);
SAME_VALUE(fabric_route_recovery_shift, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY);
SAME_VALUE(fabric_route_unhealthy_shift, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY);
SAME_VALUE(fabric_access_timeout_shift, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY);
SAME_VALUE(fabric_configuration_shift, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION);
SAME_VALUE(fabric_unhealthy, NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY);
SAME_VALUE(fabric_limited_capacity, NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY);
SAME_VALUE(SramErrors().version, nvmlEccSramErrorStatus_v1);
SAME_VALUE(RepairStatus().version, nvmlRepairStatus_v1);
SAME_VALUE(FabricInfo().version, nvmlGpuFabricInfo_v3);
SAME_VALUE(fabric_info_v2, nvmlGpuFabricInfo_v2);
SAME_VALUE(health::FabricStatus::State::not_started, NVML_GPU_FABRIC_STATE_NOT_STARTED);
SAME_VALUE(health::FabricStatus::State::in_progress, NVML_GPU_FABRIC_STATE_IN_PROGRESS);
SAME_VALUE(health::FabricStatus::State::completed, NVML_GPU_FABRIC_STATE_COMPLETED);
SAME_VALUE(health::RecoveryAction::reset, NVML_GPU_RECOVERY_ACTION_GPU_RESET);
SAME_VALUE(health::RecoveryAction::reboot, NVML_GPU_RECOVERY_ACTION_NODE_REBOOT);
SAME_VALUE(health::RecoveryAction::drain_and_reset, NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET);
SAME_VALUE(reason_power_cap, nvmlClocksEventReasonSwPowerCap);
SAME_VALUE(reason_hardware_slowdown, nvmlClocksThrottleReasonHwSlowdown);
SAME_VALUE(reason_software_thermal, nvmlClocksEventReasonSwThermalSlowdown);
SAME_VALUE(reason_hardware_thermal, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME_VALUE(reason_power_brake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME_VALUE(ValueType::real, NVML_VALUE_TYPE_DOUBLE);
SAME_VALUE(ValueType::uint32, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME_VALUE(ValueType::ulong, NVML_VALUE_TYPE_UNSIGNED_LONG);
SAME_VALUE(ValueType::uint64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME_VALUE(ValueType::int64, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
SAME_VALUE(ValueType::int32, NVML_VALUE_TYPE_SIGNED_INT);
SAME_VALUE(ValueType::uint16, NVML_VALUE_TYPE_UNSIGNED_SHORT);
static_assert(max_nvlinks >= NVML_NVLINK_MAX_LINKS);

SAME_MEMBER(SramErrors, threshold_exceeded, nvmlEccSramErrorStatus_t, bThresholdExceeded);
SAME_MEMBER(RepairStatus, channel_pending, nvmlRepairStatus_t, bChannelRepairPending);
SAME_MEMBER(RepairStatus, tpc_pending, nvmlRepairStatus_t, bTpcRepairPending);
SAME_MEMBER(FabricInfoV1, status, nvmlGpuFabricInfo_t, status);
SAME_MEMBER(FabricInfoV1, state, nvmlGpuFabricInfo_t, state);
SAME_MEMBER(FabricInfo, status, nvmlGpuFabricInfoV_t, status);
SAME_MEMBER(FabricInfo, state, nvmlGpuFabricInfoV_t, state);
SAME_MEMBER(FabricInfo, health_mask, nvmlGpuFabricInfoV_t, healthMask);
SAME_MEMBER(FabricInfo, health_summary, nvmlGpuFabricInfoV_t, healthSummary);
SAME_MEMBER(Utilization, gpu, nvmlUtilization_t, gpu);
SAME_MEMBER(ProcessInfo, pid, nvmlProcessInfo_t, pid);
SAME_MEMBER(PciInfo, domain, nvmlPciInfo_t, domain);
SAME_MEMBER(PciInfo, bus, nvmlPciInfo_t, bus);
SAME_MEMBER(PciInfo, device, nvmlPciInfo_t, device);
SAME_MEMBER(FieldValue, field, nvmlFieldValue_t, fieldId);
SAME_MEMBER(FieldValue, scope, nvmlFieldValue_t, scopeId);
SAME_MEMBER(FieldValue, type, nvmlFieldValue_t, valueType);
SAME_MEMBER(FieldValue, status, nvmlFieldValue_t, nvmlReturn);
SAME_MEMBER(FieldValue, bits, nvmlFieldValue_t, value);

}  // namespace
}  // namespace fleetvet::microbench::nvml
