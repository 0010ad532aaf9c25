#include "health/gpu_status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/text.hpp"
#include "platform/regex.hpp"

namespace fleetvet::health {
namespace {

/// Desktop and workstation cards lower their PCIe speed between two bursts of work, in any performance state.
bool idles_its_link(const std::string& model) {
    constexpr std::array families{"*GeForce*", "*RTX*", "*Quadro*", "*TITAN*"};
    return std::ranges::any_of(families, [&](const char* family) { return matches_pattern(family, model); });
}

struct LoadGauge {
    const char* metric;
    const char* unit;
    DriverValue GpuLoad::*value;
};

constexpr std::array<LoadGauge, 4> load_gauges{{{"temperature", "C", &GpuLoad::temperature_celsius},
                                                {"power", "W", &GpuLoad::power_watts},
                                                {"sm_clock", "MHz", &GpuLoad::sm_clock_mhz},
                                                {"utilization", "%", &GpuLoad::utilization_percent}}};

class StatusRecords {
public:
    explicit StatusRecords(const GpuStatus& gpu) : gpu_(gpu) {}

    void add_memory() {
        counter("ecc_corrected", gpu_.ecc_corrected);
        context("ecc_corrected_total", "errors", gpu_.lifetime_ecc_corrected);
        fail_if_set(counter("ecc_uncorrected", gpu_.ecc_uncorrected), FaultKind::memory, gpu_.clears_errors,
                    uncorrectable("ECC", gpu_.ecc_uncorrected));
        const DriverValue rows = gpu_.rows_corrected + gpu_.rows_uncorrected;
        counter("remapped_rows", rows);
        context("remapped_rows_total", "rows", rows);
        context("remapped_rows_correctable", "rows", gpu_.rows_corrected);
        context("remapped_rows_uncorrectable", "rows", gpu_.rows_uncorrected);
        context("retired_pages", "pages", gpu_.retired_pages);
        fail_if_set(counter("remap_failed", gpu_.remap_failed), FaultKind::memory, Action::replace_part,
                    "has failed to remap a bad memory row, and needs replacing");
        fail_if_set(counter("remap_pending", gpu_.remap_pending), FaultKind::memory, Action::reset_gpu,
                    "has bad memory that is not yet remapped, and needs a reset");
        fail_if_set(flag("sram_threshold_exceeded", gpu_.sram_threshold_exceeded), FaultKind::memory,
                    Action::replace_part, "has had more uncorrectable SRAM errors than NVIDIA's threshold");
        fail_if_set(flag("repair_pending", gpu_.repair_pending), FaultKind::memory, Action::reset_gpu,
                    "has a bad memory channel or TPC, whose repair waits for a reset");
        fail_if_set(flag("unrepairable_memory", gpu_.unrepairable_memory), FaultKind::memory,
                    Action::replace_part, "has bad memory that cannot be repaired");
    }

    void add_ras() {
        const auto counter_if_known = [&](const char* metric, const DriverValue& value) {
            return value.outcome == Outcome::unsupported ? nullptr : counter(metric, value);
        };
        counter_if_known("ecc_deferred", gpu_.ecc_deferred);
        counter_if_known("bad_pages", gpu_.bad_pages);
        context("bad_pages_total", "pages", gpu_.bad_pages);
        // The driver takes such a page out of use once its program has freed it.
        Record* unreserved = context("bad_pages_unreserved", "pages", gpu_.unreserved_bad_pages);
        if (gpu_.unreserved_bad_pages.is_set()) {
            warn(*unreserved, FaultKind::memory, Action::run_diagnostics,
                 fmt::format("has bad pages that are not out of use: {}", gpu_.unreserved_bad_pages.value));
        }
        counter_if_known("xgmi_corrected", gpu_.xgmi_corrected);
        fail_if_set(counter_if_known("xgmi_uncorrected", gpu_.xgmi_uncorrected), FaultKind::link,
                    gpu_.clears_errors, uncorrectable("xGMI", gpu_.xgmi_uncorrected));
        fail_if_set(counter_if_known("pcie_uncorrected", gpu_.pcie_uncorrected), FaultKind::link,
                    gpu_.clears_errors, uncorrectable("PCIe", gpu_.pcie_uncorrected));
    }

    void add_pcie() {
        // A sleeping GPU lowers its link to save power. The most that it and its slot allow then stands in.
        Record& width =
            add("pcie_width", "lanes", Better::higher, gpu_.awake ? gpu_.pcie_width : gpu_.pcie_max_width);
        // Sound servers give a card half of its lanes, but not fewer.
        if (gpu_.awake && gpu_.pcie_width && 2 * gpu_.pcie_width.value < gpu_.pcie_max_width.value) {
            warn(
                width, FaultKind::link, Action::reseat,
                fmt::format("has {} of its {} PCIe lanes", gpu_.pcie_width.value, gpu_.pcie_max_width.value));
        }
        const bool at_full_speed = gpu_.awake && gpu_.pcie_generation && !idles_its_link(gpu_.subject.model);
        Record& generation = add("pcie_generation", "generation", Better::higher,
                                 at_full_speed ? gpu_.pcie_generation : gpu_.pcie_max_generation);
        // A virtual machine may not know its host's limit, but no host of these GPUs is older than this.
        constexpr double oldest_host_generation = 3;
        if (at_full_speed &&
            gpu_.pcie_generation.value < std::min(oldest_host_generation, gpu_.pcie_max_generation.value)) {
            fail(generation, FaultKind::link, Action::reseat,
                 fmt::format("is awake, but its PCIe link runs at generation {} of {}",
                             gpu_.pcie_generation.value, gpu_.pcie_max_generation.value));
        }
        context("pcie_max_generation", "generation", gpu_.pcie_max_generation);
        counter("pcie_replays", gpu_.pcie_replays);
    }

    void add_nvlinks() {
        add("nvlinks_up", "links", Better::higher, gpu_.nvlinks_up);
        counter("nvlink_replays", gpu_.nvlink_replays);
        counter("nvlink_recoveries", gpu_.nvlink_recoveries);
        counter("nvlink_crc_errors", gpu_.nvlink_crc_errors);
    }

    void add_fabric() {
        const FabricStatus& fabric = gpu_.fabric;
        if (fabric.state == FabricStatus::State::absent) return;
        Record& record = *flag("fabric_fault", {Outcome::ok});
        if (fabric.state != FabricStatus::State::completed) {
            return fail(record, FaultKind::setup, Action::restart_fabric,
                        fmt::format("is not registered with its NVLink fabric: the state is '{}'",
                                    fabric.state == FabricStatus::State::in_progress ? "in progress"
                                                                                     : "not started"));
        }
        if (!fabric.failure.empty()) {
            return fail(record, FaultKind::setup, Action::restart_fabric,
                        fmt::format("failed to register with its NVLink fabric ({})", fabric.failure));
        }
        std::vector<std::string> faults;
        if (fabric.degraded_bandwidth) faults.emplace_back("its bandwidth is degraded");
        if (fabric.route_unhealthy) faults.emplace_back("a route is unhealthy");
        if (fabric.misconfigured) faults.emplace_back("its configuration is incorrect");
        if (fabric.unhealthy && faults.empty()) faults.emplace_back("the driver gives no reason");
        if (!faults.empty()) {
            fail(record, FaultKind::link, Action::restart_fabric,
                 "has an unhealthy NVLink fabric: " + join(faults, ", "));
        } else if (fabric.recovering) {
            warn(record, FaultKind::link, Action::retest, "has an NVLink fabric that is recovering");
        }
    }

    void add_driver_state() {
        fail_if_set(flag("inforom_corrupt", gpu_.inforom_corrupt), FaultKind::firmware, Action::replace_part,
                    "has a corrupt InfoROM, where it keeps its record of bad memory");
        Record& recovery = *counter("recovery_pending", gpu_.recovery_action);
        if (!gpu_.recovery_action.is_set()) return;
        const auto action = static_cast<int>(gpu_.recovery_action.value);
        const RecoveryAdvice advice = advice_for_recovery(action);
        const std::string what = fmt::format("needs {}, its driver says", advice.needs);
        if (action == static_cast<int>(RecoveryAction::recover_imex_domain)) {
            return warn(recovery, FaultKind::setup, advice.action, what);
        }
        fail(recovery, FaultKind::other, advice.action, what);
    }

    void add_clocks() {
        Record& board = add("power_limit", "W", Better::unknown, gpu_.power_limit_watts);
        name_board(board);
        const std::string clock =
            gpu_.sm_clock_mhz ? fmt::format(", at {} MHz", gpu_.sm_clock_mhz.value) : "";
        fail_if_set(flag("power_brake", gpu_.power_brake), FaultKind::power, Action::check_power,
                    "is held back by the node's power brake" + clock);
        Record* thermal =
            flag("thermal_slowdown", gpu_.hardware_thermal_slowdown + gpu_.software_thermal_slowdown);
        if (thermal != nullptr && gpu_.hardware_thermal_slowdown.is_set()) {
            fail(*thermal, FaultKind::thermal, Action::check_cooling,
                 "is so hot that its hardware has cut the clocks" + clock);
        } else if (thermal != nullptr && gpu_.software_thermal_slowdown.is_set()) {
            warn(*thermal, FaultKind::thermal, Action::check_cooling, "is slowed by its temperature" + clock);
        }
        // It is also raised for a moment while the clocks change.
        Record* slowdown = flag("hw_slowdown", gpu_.hardware_slowdown);
        if (gpu_.hardware_slowdown.is_set() && !gpu_.power_brake.is_set() &&
            !gpu_.hardware_thermal_slowdown.is_set())
            warn(*slowdown, FaultKind::power, Action::check_power,
                 "is held back by its hardware, for heat or power" + clock);
        context("power_brake_time", "s", gpu_.power_brake_time);
        context("hw_thermal_slowdown_time", "s", gpu_.hardware_thermal_time);
        context("sw_thermal_slowdown_time", "s", gpu_.software_thermal_time);
        context("power_cap_time", "s", gpu_.power_cap_time);
    }

    std::vector<Record> records;

private:
    [[nodiscard]] std::string uncorrectable(std::string_view kind, const DriverValue& count) const {
        return fmt::format("has had uncorrectable {} errors since {}: {}", kind,
                           gpu_.clears_errors == Action::reboot ? "the boot" : "its last reset", count.value);
    }

    /// The reference lasts until the next record is added.
    Record& add(const char* metric, const char* unit, Better better, const DriverValue& value) {
        Record& record = records.emplace_back(gpu_.subject);
        record.serial.clear();
        record.address.clear();
        record.metric = metric;
        record.unit = unit;
        record.better = better;
        record.outcome = value.outcome;
        if (value) {
            record.values = {value.value};
        } else {
            record.detail = fmt::format("{} does not tell its {} ({})", record.device, metric, value.problem);
        }
        if (value.outcome == Outcome::failed) mark(record, value.fault, value.action);
        return record;
    }

    Record* counter(const char* metric, const DriverValue& value) {
        return &add(metric, "count", Better::lower, value);
    }

    /// Drivers differ in which of these they have, so a node is not expected to have what its cohort has.
    Record* context(const char* metric, const char* unit, const DriverValue& value) {
        return value.outcome == Outcome::unsupported ? nullptr : &add(metric, unit, Better::unknown, value);
    }

    Record* flag(const char* metric, DriverValue value) {
        value.value = std::min(value.value, 1.0);
        return context(metric, "", value);
    }

    void name_board(Record& record) const {
        record.serial = gpu_.subject.serial;
        record.address = gpu_.subject.address;
    }

    void mark(Record& record, FaultKind kind, Action action) const {
        record.fault = kind;
        record.action = action;
        name_board(record);
    }

    void warn(Record& record, FaultKind kind, Action action, const std::string& what) const {
        mark(record, kind, action);
        record.detail = record.device + ' ' + what;
    }

    void fail(Record& record, FaultKind kind, Action action, const std::string& what) const {
        warn(record, kind, action, what);
        record.outcome = Outcome::failed;
        record.values.clear();
    }

    void fail_if_set(Record* record, FaultKind kind, Action action, const std::string& what) const {
        if (record != nullptr && record->outcome == Outcome::ok && record->values.front() != 0)
            fail(*record, kind, action, what);
    }

    const GpuStatus& gpu_;
};

}  // namespace

DriverValue operator+(const DriverValue& a, const DriverValue& b) {
    if (a && b) return {Outcome::ok, a.value + b.value};
    if (a.outcome == Outcome::unsupported) return b;
    return b.outcome == Outcome::unsupported || !a ? a : b;
}

RecoveryAdvice advice_for_recovery(int action) {
    switch (static_cast<RecoveryAction>(action)) {
        case RecoveryAction::reset: return {"a reset", Action::reset_gpu};
        case RecoveryAction::drain_peers: return {"its peer traffic drained", Action::reset_gpu};
        case RecoveryAction::drain_and_reset: return {"draining and a reset", Action::reset_gpu};
        case RecoveryAction::recover_imex_domain:
            return {"the rack's IMEX domain recovered, which is no fault of the GPU", Action::restart_fabric};
        default: return {"a reboot of the node", Action::reboot};
    }
}

std::vector<Record> gpu_status_records(const GpuStatus& gpu) {
    StatusRecords status(gpu);
    status.add_memory();
    status.add_ras();
    status.add_pcie();
    status.add_nvlinks();
    status.add_fabric();
    status.add_driver_state();
    status.add_clocks();
    return std::move(status.records);
}

std::vector<Record> gpu_load_records(const Record& subject, const GpuLoad& load) {
    std::vector<Record> records;
    for (const LoadGauge& gauge : load_gauges) {
        if (!(load.*gauge.value)) continue;
        Record& record = records.emplace_back(subject);
        record.metric = gauge.metric;
        record.unit = gauge.unit;
        record.values = {(load.*gauge.value).value};
    }
    return records;
}

bool is_load_gauge(const Record& record) {
    return std::ranges::any_of(load_gauges,
                               [&](const LoadGauge& gauge) { return record.metric == gauge.metric; });
}

Record gpu_count_record(std::size_t working) {
    return {.metric = "gpu_count",
            .unit = "GPUs",
            .better = Better::higher,
            .values = {static_cast<double>(working)}};
}

std::string cohort_of_model(std::string_view model, std::size_t gpus) {
    static const platform::Regex gap("[^a-z0-9]+");
    static const platform::Regex end("-$");
    if (model.empty()) return "";
    return end.replace_all(gap.replace_all(fmt::format("{}x-{}", std::bit_ceil(gpus), to_lower(model)), "-"),
                           "");
}

}  // namespace fleetvet::health
