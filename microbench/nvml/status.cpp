#include "microbench/nvml/status.hpp"

#include <array>

#include "core/base/text.hpp"
#include "platform/devices/pci.hpp"
#include "platform/devices/pci_acs.hpp"

namespace fleetvet::microbench {
namespace {

using nvml::Answer;
using nvml::Status;

class StatusReader {
public:
    StatusReader(const nvml::Library& library, nvml::Device device) : library_(library), device_(device) {}

    void read_memory(health::GpuStatus& gpu) const {
        const auto ecc = [&](int kind, int span) {
            return told(library_.read<unsigned long long>(nvml::ecc_errors, device_, kind, span));
        };
        gpu.ecc_corrected = ecc(nvml::ecc_corrected, nvml::ecc_volatile);
        gpu.ecc_uncorrected = ecc(nvml::ecc_uncorrected, nvml::ecc_volatile);
        gpu.lifetime_ecc_corrected = ecc(nvml::ecc_corrected, nvml::ecc_aggregate);

        std::array<unsigned, 4> rows{};
        auto& [corrected, uncorrected, pending, failed] = rows;
        const Status status =
            library_.call(nvml::remapped_rows, device_, &corrected, &uncorrected, &pending, &failed);
        gpu.rows_corrected = told(status, corrected);
        gpu.rows_uncorrected = told(status, uncorrected);
        gpu.remap_failed = told(status, failed);
        gpu.remap_pending = told(status, pending);
        if (nvml::is_unavailable(status)) {  // GPUs before Ampere retire pages instead
            gpu.remap_pending = read(nvml::retirement_pending);
            gpu.retired_pages = field(nvml::field_retired_single_bit) + field(nvml::field_retired_double_bit);
        }

        nvml::SramErrors sram;
        const Status of_sram = library_.call(nvml::sram_errors, device_, &sram);
        gpu.sram_threshold_exceeded = told(of_sram, sram.threshold_exceeded);
        nvml::RepairStatus repair;
        const Status of_repair = library_.call(nvml::repair_status, device_, &repair);
        gpu.repair_pending = told(of_repair, repair.channel_pending | repair.tpc_pending);
        gpu.unrepairable_memory = read(nvml::unrepairable_memory);
    }

    void read_pcie(health::GpuStatus& gpu) const {
        const auto awake = [&] {
            const Answer state = library_.read(nvml::performance_state, device_);
            return state && state.value <= 2;
        };
        const bool was_awake = awake();
        gpu.pcie_width = read(nvml::pcie_width);
        gpu.pcie_generation = read(nvml::pcie_generation);
        gpu.awake = was_awake && awake();
        gpu.pcie_max_width = read(nvml::pcie_max_width);
        gpu.pcie_max_generation = read(nvml::pcie_max_generation);
        gpu.pcie_replays = read(nvml::pcie_replays);
    }

    void read_nvlinks(health::GpuStatus& gpu) const {
        gpu.nvlinks_up = told(over_links([&](unsigned link) {
            Answer active = library_.read(nvml::nvlink_active, device_, link);
            if (active && active.value == 0) {
                const Answer state = library_.field(device_, nvml::field_nvlink_state, link);
                if (state && state.value == nvml::nvlink_state_sleep) active.value = 1;
            }
            return active;
        }));
        gpu.nvlink_replays = link_errors(nvml::nvlink_replay, {nvml::field_nvlink_replay});
        gpu.nvlink_recoveries =
            link_errors(nvml::nvlink_recovery, {nvml::field_nvlink_recovery, nvml::field_nvlink5_recoveries});
        gpu.nvlink_crc_errors =
            link_errors(nvml::nvlink_crc_flit, {nvml::field_nvlink_crc, nvml::field_nvlink5_receive_errors});
    }

    /// Each version of the call adds to the one before, and a driver knows only those up to its own.
    [[nodiscard]] health::FabricStatus fabric() const {
        nvml::FabricInfo info;
        Status status = library_.call(nvml::fabric_info, device_, &info);
        if (status != Status::success) {
            info = {.version = nvml::fabric_info_v2};
            status = library_.call(nvml::fabric_info, device_, &info);
        }
        if (status != Status::success) {
            nvml::FabricInfoV1 first;
            if (library_.call(nvml::first_fabric_info, device_, &first) != Status::success) return {};
            info = {.status = first.status, .state = first.state};
        }
        if (info.state > static_cast<unsigned char>(health::FabricStatus::State::completed)) return {};
        const auto is_true = [&](unsigned shift) { return ((info.health_mask >> shift) & 3U) == 1; };
        return {.state = static_cast<health::FabricStatus::State>(info.state),
                .failure = info.status == Status::success ? "" : library_.describe(info.status),
                .unhealthy = info.health_summary == nvml::fabric_unhealthy,
                .degraded_bandwidth = is_true(nvml::fabric_degraded_bandwidth_shift) ||
                                      info.health_summary == nvml::fabric_limited_capacity,
                .route_unhealthy = is_true(nvml::fabric_route_unhealthy_shift),
                .misconfigured = ((info.health_mask >> nvml::fabric_configuration_shift) & 0xfU) > 1,
                .recovering =
                    is_true(nvml::fabric_route_recovery_shift) || is_true(nvml::fabric_access_timeout_shift)};
    }

    void read_driver_state(health::GpuStatus& gpu, Inforom check) const {
        gpu.recovery_action = field(nvml::field_recovery_action);
        // An older driver says that a GPU needs a reset by failing every call.
        if (gpu.recovery_action.outcome == Outcome::unsupported) gpu.recovery_action = {Outcome::ok, 0};
        if (check == Inforom::skip) return;
        const Status inforom = library_.call(nvml::validate_inforom, device_);
        gpu.inforom_corrupt =
            inforom == Status::corrupted_inforom ? told(Status::success, 1) : told(inforom, 0);
    }

    void read_modes(Versions& settings) const {
        unsigned ecc = 0;
        unsigned ecc_after_reset = 0;
        if (library_.call(nvml::ecc_mode, device_, &ecc, &ecc_after_reset) == Status::success)
            settings["ecc"] = ecc == 0 ? "disabled" : "enabled";
        if (const Answer persistence = library_.read(nvml::persistence_mode, device_))
            settings["persistence"] = persistence.value == 0 ? "disabled" : "enabled";
    }

    void read_clocks(health::GpuStatus& gpu, const std::string& driver) const {
        gpu.power_limit_watts = read(nvml::power_limit_milliwatts);
        gpu.power_limit_watts.value /= 1000;
        gpu.sm_clock_mhz = told(library_.read(nvml::clock_mhz, device_, nvml::clock_sm));
        const Answer reasons = library_.clock_reasons(device_);
        const auto has = [&](unsigned long long reason) {
            return told(reasons.status,
                        (static_cast<unsigned long long>(reasons.value) & reason) != 0 ? 1 : 0);
        };
        gpu.hardware_slowdown = has(nvml::reason_hardware_slowdown);
        gpu.power_brake = has(nvml::reason_power_brake);
        gpu.hardware_thermal_slowdown = has(nvml::reason_hardware_thermal);
        gpu.software_thermal_slowdown = has(nvml::reason_software_thermal);

        const auto seconds = [&](unsigned number) {
            health::DriverValue nanoseconds = field(number);
            nanoseconds.value /= 1e9;
            return nanoseconds;
        };
        gpu.power_cap_time = seconds(nvml::field_power_cap_time);
        // NVIDIA gave these three other numbers in driver 580.82, and the old ones other meanings.
        const bool has_old_numbers = !natural_less(driver, "575") && natural_less(driver, "580.82");
        const unsigned shift = has_old_numbers ? nvml::slowdown_fields_moved_by : 0;
        gpu.software_thermal_time = seconds(nvml::field_software_thermal_time - shift);
        gpu.hardware_thermal_time = seconds(nvml::field_hardware_thermal_time - shift);
        gpu.power_brake_time = seconds(nvml::field_power_brake_time - shift);
    }

    [[nodiscard]] health::GpuLoad load() const {
        nvml::Utilization rates;
        const Status of_rates = library_.call(nvml::utilization, device_, &rates);
        health::GpuLoad gauges{
            told(library_.read(nvml::temperature, device_, nvml::sensor_gpu)), read(nvml::power_milliwatts),
            told(library_.read(nvml::clock_mhz, device_, nvml::clock_sm)), told(of_rates, rates.gpu)};
        gauges.power_watts.value /= 1000;
        return gauges;
    }

private:
    [[nodiscard]] health::DriverValue told(Status status, double value) const {
        if (status == Status::success) return {Outcome::ok, value};
        if (const auto fault = nvml::hardware_fault_in(status))
            return {Outcome::failed, 0, library_.describe(status), fault->kind, fault->action};
        return {nvml::is_unavailable(status) ? Outcome::unsupported : Outcome::error, 0,
                library_.describe(status)};
    }

    [[nodiscard]] health::DriverValue told(Answer answer) const { return told(answer.status, answer.value); }
    [[nodiscard]] health::DriverValue read(nvml::Reading function) const {
        return told(library_.read(function, device_));
    }
    [[nodiscard]] health::DriverValue field(unsigned number) const {
        return told(library_.field(device_, number));
    }

    /// The sum over the links that the GPU has.
    template <typename Read>
    [[nodiscard]] Answer over_links(Read read_link) const {
        Answer total;
        for (unsigned link = 0; link < nvml::max_nvlinks; ++link) {
            const Answer one = read_link(link);
            if (one) total = {Status::success, total.value + one.value};
            if (nvml::hardware_fault_in(one.status)) return one;
        }
        return total;
    }

    /// Each generation of NVLink has its own way to ask; the first that answers counts.
    [[nodiscard]] health::DriverValue link_errors(int counter_number,
                                                  std::initializer_list<unsigned> fields) const {
        Answer total = over_links([&](unsigned link) {
            return library_.read<unsigned long long>(nvml::nvlink_errors, device_, link, counter_number);
        });
        for (const unsigned number : fields) {
            if (!nvml::is_unavailable(total.status)) break;
            total = over_links([&](unsigned link) { return library_.field(device_, number, link); });
        }
        return told(total);
    }

    const nvml::Library& library_;
    nvml::Device device_;
};

}  // namespace

health::GpuStatus read_status(const nvml::Library& library, const NodeGpu& gpu, Inforom inforom) {
    health::GpuStatus status{.subject = gpu.record()};
    Record& subject = status.subject;
    subject.serial = library.text(nvml::serial, gpu.handle);
    subject.address = platform::pci_slot_of(gpu.address);
    const std::string driver = subject.versions["nvidia-driver"] = library.driver();
    if (const std::string vbios = library.text(nvml::vbios_version, gpu.handle); !vbios.empty())
        subject.versions["vbios"] = vbios;
    const StatusReader reader(library, gpu.handle);
    reader.read_modes(subject.versions);
    if (const auto acs = platform::acs_above(platform::system_root() / "sys/bus/pci/devices" / gpu.address))
        subject.versions["acs"] = *acs;
    reader.read_memory(status);
    reader.read_pcie(status);
    reader.read_nvlinks(status);
    status.fabric = reader.fabric();
    reader.read_driver_state(status, inforom);
    reader.read_clocks(status, driver);
    return status;
}

health::GpuLoad read_load(const nvml::Library& library, const NodeGpu& gpu) {
    return StatusReader(library, gpu.handle).load();
}

}  // namespace fleetvet::microbench
