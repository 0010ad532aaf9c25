#include "formats/health/nvidia_smi_status.hpp"

#include <algorithm>
#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "platform/devices/pci.hpp"

namespace fleetvet::formats {
namespace {

using SmiPaths = std::initializer_list<std::string_view>;

bool says_nothing(std::string_view value) {
    constexpr std::array absent{
        "", "n/a", "*not supported*", "*deprecated*", "*insufficient permissions*", "*not found*"};
    return std::ranges::any_of(
        absent, [lower = to_lower(value)](const char* pattern) { return matches_pattern(pattern, lower); });
}

/// Reads a flag as 0 or 1, and a number without its unit. Anything else is the driver's complaint.
health::DriverValue value_in(std::string_view text) {
    if (says_nothing(text)) return {.problem = "N/A"};
    const std::string lower = to_lower(text);
    if (lower == "yes" || lower == "active" || lower == "true") return {Outcome::ok, 1};
    if (lower == "no" || lower == "not active" || lower == "false") return {Outcome::ok, 0};
    const auto number = parse_number(lower.substr(0, lower.find_first_of(" x")));
    if (number && *number >= 0) return {Outcome::ok, *number};
    return {Outcome::error, 0, printable(leading_text(text, 80))};
}

class SmiGpu {
public:
    explicit SmiGpu(const SmiFields& fields) : fields_(fields) {}

    [[nodiscard]] std::string text(SmiPaths paths) const { return smi_text(fields_, paths); }

    /// Where a whole section cannot be read, the complaint stands in its place.
    [[nodiscard]] health::DriverValue value(SmiPaths paths) const {
        if (const std::string found = text(paths); !found.empty()) return value_in(found);
        const std::string_view first = *paths.begin();
        const health::DriverValue section = value_in(text({first.substr(0, first.find('/'))}));
        return section.outcome == Outcome::error ? section : health::DriverValue{.problem = "N/A"};
    }

    [[nodiscard]] health::DriverValue sum(SmiPaths paths) const {
        health::DriverValue total = value({"ecc_errors/none"});
        for (const auto& [path, text] : fields_) {
            const auto matches = [&path = path](std::string_view pattern) {
                return matches_pattern(pattern, path);
            };
            if (std::ranges::any_of(paths, matches)) total = total + value_in(text);
        }
        return total;
    }

    [[nodiscard]] health::DriverValue seconds(SmiPaths paths) const {
        health::DriverValue microseconds = value(paths);
        microseconds.value /= 1e6;
        return microseconds;
    }

    [[nodiscard]] bool says(std::string_view pattern) const {
        return std::ranges::any_of(fields_, [&](const auto& field) {
            // A user chooses the names of processes.
            return field.first.find("processes") == std::string::npos &&
                   matches_pattern(pattern, to_lower(field.second));
        });
    }

private:
    const SmiFields& fields_;
};

void read_memory(const SmiGpu& gpu, health::GpuStatus& status) {
    status.ecc_corrected =
        gpu.sum({"ecc_errors/volatile/*ram_correctable", "ecc_errors/volatile/single_bit/total"});
    status.ecc_uncorrected =
        gpu.sum({"ecc_errors/volatile/*ram_uncorrectable*", "ecc_errors/volatile/double_bit/total"});
    status.lifetime_ecc_corrected =
        gpu.sum({"ecc_errors/aggregate/*ram_correctable", "ecc_errors/aggregate/single_bit/total"});
    status.rows_corrected = gpu.value({"remapped_rows/remapped_row_corr", "remapped_rows/correctable_error"});
    status.rows_uncorrected =
        gpu.value({"remapped_rows/remapped_row_unc", "remapped_rows/uncorrectable_error"});
    status.retired_pages =
        gpu.value({"retired_pages/*single_bit*/retired_count", "retired_pages/single_bit_ecc"}) +
        gpu.value({"retired_pages/double_bit*/retired_count", "retired_pages/double_bit_ecc"});
    status.remap_pending = gpu.value({"remapped_rows/*pending", "retired_pages/pending*"});
    status.remap_failed = gpu.value({"remapped_rows/*failure*"});
    status.sram_threshold_exceeded = gpu.value({"ecc_errors/*sram_threshold_exceeded"});
    status.repair_pending =
        gpu.value({"ecc_errors/channel_repair_pending"}) + gpu.value({"ecc_errors/tpc_repair_pending"});
    status.unrepairable_memory = gpu.value({"ecc_errors/unrepairable_memory"});
}

void read_pcie(const SmiGpu& gpu, health::GpuStatus& status) {
    const std::string state = gpu.text({"performance_state"});
    status.awake = state == "P0" || state == "P1" || state == "P2";
    status.pcie_width = gpu.value({"pci/*/current_link_width", "pci/*/link_width/current"});
    status.pcie_max_width = gpu.value({"pci/*/max_link_width", "pci/*/link_width/max"});
    status.pcie_generation = gpu.value({"pci/*/current_link_gen", "pci/*/pcie_generation/current"});
    status.pcie_max_generation = gpu.value({"pci/*/max_link_gen", "pci/*/pcie_generation/max"});
    status.pcie_replays = gpu.value({"pci/replay_counter", "pci/replays_since_reset"});
}

health::FabricStatus fabric_in(const SmiGpu& gpu) {
    using State = health::FabricStatus::State;
    const auto word = [&](SmiPaths paths) { return to_lower(gpu.text(paths)); };
    const std::string state = word({"fabric/state"});
    const std::string status = gpu.text({"fabric/status"});
    const std::string summary = word({"fabric/health/summary"});
    const std::string configuration = word({"fabric/health/incorrect_configuration"});
    return {.state = state == "completed"     ? State::completed
                     : state == "in progress" ? State::in_progress
                     : state == "not started" ? State::not_started
                                              : State::absent,
            .failure = matches_pattern("*success", to_lower(status)) ? "" : printable(status),
            .unhealthy = summary == "unhealthy",
            .degraded_bandwidth =
                word({"fabric/health/bandwidth"}) == "degraded" || summary.starts_with("limited"),
            .route_unhealthy = gpu.value({"fabric/health/route_unhealthy"}).is_set(),
            .misconfigured = !configuration.empty() && configuration != "none" && configuration != "false",
            .recovering = gpu.value({"fabric/health/route_recovery_in_progress"}).is_set() ||
                          gpu.value({"fabric/health/access_timeout_recovery"}).is_set()};
}

health::DriverValue recovery_action_in(const SmiGpu& gpu) {
    using enum health::RecoveryAction;
    const auto action = [](health::RecoveryAction one) {
        return health::DriverValue{Outcome::ok, static_cast<double>(one)};
    };
    constexpr auto names = std::to_array<std::pair<std::string_view, health::RecoveryAction>>({
        {"none", none},
        {"*imex*", recover_imex_domain},
        {"drain p2p", drain_peers},
        {"drain and reset", drain_and_reset},
        {"*reboot*", reboot},
        {"bus reset", reboot},
        {"*reset*", reset},
    });
    if (gpu.says("*gpu requires reset*")) return action(reset);
    if (const std::string name = gpu.text({"gpu_recovery_action"}); !name.empty()) {
        for (const auto& [pattern, one] : names) {
            if (matches_pattern(pattern, to_lower(name))) return action(one);
        }
        return {Outcome::error, 0, printable(leading_text(name, 80))};
    }
    if (gpu.value({"gpu_reset_status/drain_and_reset_recommended"}).is_set()) return action(drain_and_reset);
    return gpu.value({"gpu_reset_status/reset_required"});
}

void read_clocks(const SmiGpu& gpu, health::GpuStatus& status) {
    status.power_limit_watts =
        gpu.value({"gpu_power_readings/current_power_limit", "power_readings/enforced_power_limit",
                   "power_readings/power_limit"});
    status.sm_clock_mhz = gpu.value({"clocks/sm_clock", "clocks/sm"});
    status.hardware_slowdown = gpu.value({"clocks_*_reasons/*hw_slowdown"});
    status.power_brake = gpu.value({"clocks_*_reasons/*hw_power_brake_slowdown"});
    status.hardware_thermal_slowdown = gpu.value({"clocks_*_reasons/*hw_thermal_slowdown"});
    status.software_thermal_slowdown = gpu.value({"clocks_*_reasons/*sw_thermal_slowdown"});
    status.power_brake_time = gpu.seconds({"clocks_*_counters/*hw_power_brak*"});
    status.hardware_thermal_time = gpu.seconds({"clocks_*_counters/*hw_therm*"});
    status.software_thermal_time = gpu.seconds({"clocks_*_counters/*sw_therm*"});
    status.power_cap_time = gpu.seconds({"clocks_*_counters/*sw_power_cap*"});
}

}  // namespace

std::string smi_text(const SmiFields& fields, SmiPaths paths) {
    for (const std::string_view pattern : paths) {
        for (const auto& [path, value] : fields) {
            if (matches_pattern(pattern, path) && !says_nothing(value)) return value;
        }
    }
    return "";
}

health::GpuStatus status_in(const SmiCapture::Gpu& fields) {
    const SmiGpu gpu(fields.fields);
    health::GpuStatus status{.subject = {.device_id = gpu.text({"uuid", "gpu_uuid"}),
                                         .model = gpu.text({"product_name"}),
                                         .serial = gpu.text({"serial", "serial_number"}),
                                         .address = platform::pci_slot_of(fields.address)}};
    if (!status.subject.device_id.starts_with("GPU-")) status.subject.device_id.clear();
    if (const std::string vbios = gpu.text({"vbios_version"}); !vbios.empty())
        status.subject.versions["vbios"] = vbios;
    for (const auto& [name, path] :
         {std::pair{"ecc", "ecc_mode/current*"}, {"persistence", "persistence_mode"}}) {
        if (const std::string mode = to_lower(gpu.text({path})); mode == "enabled" || mode == "disabled")
            status.subject.versions[name] = mode;
    }
    if (gpu.says("*gpu is lost*")) {
        status.subject.outcome = Outcome::failed;
        return status;
    }
    for (const std::string_view section :
         {"product_name", "pci", "performance_state", "ecc_errors", "clocks"}) {
        if (std::ranges::count(fields.fields, section, &SmiFields::value_type::first) == 0)
            throw Error("the capture is partial: the GPU at {} has no '{}'", printable(fields.address),
                        section);
    }
    read_memory(gpu, status);
    read_pcie(gpu, status);
    read_clocks(gpu, status);
    status.fabric = fabric_in(gpu);
    status.recovery_action = recovery_action_in(gpu);
    if (gpu.says("*corrupt*")) {
        status.inforom_corrupt = {Outcome::ok, 1};
    } else if (const std::string image =
                   gpu.text({"inforom_version/im*_version", "inforom_version/oem_object"});
               !image.empty()) {
        status.inforom_corrupt =
            image == "Unknown Error" ? value_in(image) : health::DriverValue{Outcome::ok};
    }
    return status;
}

}  // namespace fleetvet::formats
