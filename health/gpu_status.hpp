#pragma once

// One reading of a node's GPUs, whether NVML or amdgpu gave it or nvidia-smi printed it, and the rules that
// need no more than that.

#include <string>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::health {

/// A number that the driver may not have. "Not supported" is not zero, so `value` counts only when `ok`.
struct DriverValue {
    Outcome outcome = Outcome::unsupported;
    double value = 0;
    std::string problem;                ///< The driver's words, unless it is `ok`.
    FaultKind fault = FaultKind::lost;  ///< This and the next count only when it has `failed`.
    Action action = Action::reboot;

    explicit operator bool() const { return outcome == Outcome::ok; }
    [[nodiscard]] bool is_set() const { return outcome == Outcome::ok && value != 0; }
};

/// The sum of those that are known. A trouble with either is the sum's too.
[[nodiscard]] DriverValue operator+(const DriverValue& a, const DriverValue& b);

/// What the driver says that a GPU needs, by NVML's numbers. Xid 154 uses the same.
enum class RecoveryAction { none, reset, reboot, drain_peers, drain_and_reset, recover_imex_domain };

struct RecoveryAdvice {
    std::string_view needs;  ///< "a reset"
    Action action = Action::none;
};

/// For any number but 0. One that we do not know asks for a reboot, which includes all the others.
[[nodiscard]] RecoveryAdvice advice_for_recovery(int action);

/// A GPU's place in its NVLink fabric.
struct FabricStatus {
    enum class State { absent, not_started, in_progress, completed };  ///< By NVML's numbers.

    State state = State::absent;
    std::string failure;  ///< Why its registration failed, if it did.
    bool unhealthy = false;
    bool degraded_bandwidth = false;
    bool route_unhealthy = false;
    bool misconfigured = false;
    bool recovering = false;  ///< From a broken route or an access that timed out.
};

/// Counters are totals, and times are in seconds.
struct GpuStatus {
    Record subject;  ///< Its device, UUID, model, serial, address and versions.

    DriverValue ecc_corrected;  ///< This and the next count from the last reset.
    DriverValue ecc_uncorrected;
    DriverValue lifetime_ecc_corrected;
    DriverValue rows_corrected;
    DriverValue rows_uncorrected;
    DriverValue retired_pages;
    DriverValue remap_pending;  ///< Or a page's retirement, before Ampere.
    DriverValue remap_failed;
    DriverValue sram_threshold_exceeded;
    DriverValue repair_pending;  ///< Of a memory channel or a TPC.
    DriverValue unrepairable_memory;
    DriverValue inforom_corrupt;
    DriverValue recovery_action;

    Action clears_errors = Action::reset_gpu;  ///< What starts the counts of errors again.
    DriverValue ecc_deferred;                  ///< This and the next five are amdgpu's.
    DriverValue bad_pages;
    DriverValue unreserved_bad_pages;
    DriverValue pcie_uncorrected;
    DriverValue xgmi_corrected;
    DriverValue xgmi_uncorrected;

    bool awake = false;  ///< In performance state P0 to P2.
    DriverValue pcie_width;
    DriverValue pcie_max_width;
    DriverValue pcie_generation;
    DriverValue pcie_max_generation;  ///< That both the GPU and its slot allow.
    DriverValue pcie_replays;

    DriverValue nvlinks_up;
    DriverValue nvlink_replays;
    DriverValue nvlink_recoveries;
    DriverValue nvlink_crc_errors;
    FabricStatus fabric;

    DriverValue power_limit_watts;
    DriverValue sm_clock_mhz;
    DriverValue hardware_slowdown;  ///< For any reason, the next two among them.
    DriverValue power_brake;        ///< This and the next two say whether it is slowed now.
    DriverValue hardware_thermal_slowdown;
    DriverValue software_thermal_slowdown;
    DriverValue power_brake_time;
    DriverValue hardware_thermal_time;
    DriverValue software_thermal_time;
    DriverValue power_cap_time;
};

/// The GPU's records of `gpu-health`, with totals for counters. health/gpu_limits.hpp goes on from there.
[[nodiscard]] std::vector<Record> gpu_status_records(const GpuStatus& gpu);

/// What its job is doing to a GPU. Only `watch` asks, and no rule judges one reading of it.
struct GpuLoad {
    DriverValue temperature_celsius;
    DriverValue power_watts;
    DriverValue sm_clock_mhz;
    DriverValue utilization_percent;
};

/// One for each gauge that is known, named as its signal of telemetry.
[[nodiscard]] std::vector<Record> gpu_load_records(const Record& subject, const GpuLoad& load);
[[nodiscard]] bool is_load_gauge(const Record& record);

[[nodiscard]] Record gpu_count_record(std::size_t working);

/// For GPUs that no agent has seen: "8x-nvidia-h100-80gb-hbm3". The number is rounded up to a power of two,
/// so that a node which has lost one stays in it. Empty if the model is.
[[nodiscard]] std::string cohort_of_model(std::string_view model, std::size_t gpus);

}  // namespace fleetvet::health
