#include "microbench/amdgpu/sysfs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "health/gpu_status.hpp"
#include "platform/devices/kfd.hpp"
#include "platform/devices/pci.hpp"
#include "platform/files.hpp"
#include "platform/regex.hpp"

namespace fleetvet::microbench::amdgpu {
namespace {

namespace fs = std::filesystem;
using health::DriverValue;

std::string text_in(const fs::path& file) {
    return printable(platform::read_attribute(file).value_or(""));
}

/// A unit may follow the number, as in "32.0 GT/s PCIe".
DriverValue value_in(const fs::path& file, double per_unit = 1) {
    const std::string text = text_in(file);
    const auto number = parse_number(text.substr(0, text.find(' ')));
    if (!number || *number < 0) return {.problem = "amdgpu does not give it"};
    return {Outcome::ok, *number / per_unit};
}

std::vector<fs::path> files_in(const fs::path& folder) {
    std::error_code absent;
    return fs::is_directory(folder, absent) ? platform::entries_of(folder) : std::vector<fs::path>();
}

DriverValue generation_in(const fs::path& file) {
    constexpr std::array transfer_rates{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};  // in GT/s
    const auto* found = std::ranges::find(transfer_rates, value_in(file).value);
    if (found == transfer_rates.end()) return {};
    return {Outcome::ok, static_cast<double>(found - transfer_rates.begin() + 1)};
}

/// A device that does not answer reads as 63 lanes, and one that has no link as 0 or 255.
DriverValue lanes_in(const fs::path& file) {
    constexpr double widest = 32;
    const DriverValue lanes = value_in(file);
    return lanes.is_set() && lanes.value <= widest ? lanes : DriverValue();
}

void lower_to(DriverValue& least, const DriverValue& value) {
    if (value && (!least || value.value < least.value)) least = value;
}

/// The errors of several blocks.
struct RasSum {
    DriverValue uncorrected{.problem = "amdgpu does not count them, as in most virtual machines"};
    DriverValue corrected = uncorrected;
    DriverValue deferred = uncorrected;

    void add(const std::optional<RasCounts>& counts, const std::string& block) {
        const auto add_to = [&](DriverValue& sum, double RasCounts::*member) {
            sum = sum + (counts ? DriverValue{Outcome::ok, (*counts).*member}
                                : DriverValue{Outcome::error, 0, "amdgpu cannot query its block " + block});
        };
        // An error that one block has shown stands, whatever another cannot tell.
        if (counts && counts->uncorrected > 0 && !uncorrected) uncorrected = {};
        if (counts || !uncorrected.is_set()) add_to(uncorrected, &RasCounts::uncorrected);
        add_to(corrected, &RasCounts::corrected);
        add_to(deferred, &RasCounts::deferred);
    }
};

class GpuReader {
public:
    GpuReader(const fs::path& root, const platform::PciGpu& gpu, std::size_t place)
        : folder_(root / "sys/bus/pci/devices" / gpu.address) {
        std::error_code unbound;
        driver_ = fs::read_symlink(folder_ / "driver", unbound).filename();
        status_.subject = {.device = fmt::format("gpu{}", place), .address = gpu.address};
        if (driver_ != amd_vendor.driver) return;
        if (const std::string id = text_in(folder_ / "unique_id"); !id.empty())
            status_.subject.device_id = "GPU-" + id;  // as ROCm spells it
        if (const std::vector<fs::path> chips = files_in(folder_ / "hwmon"); !chips.empty())
            hwmon_ = chips[0];
    }

    [[nodiscard]] const Record& subject() const { return status_.subject; }

    [[nodiscard]] bool belongs_to_guest() const { return driver_.find("vfio") != std::string::npos; }

    /// Why it cannot be read, if so.
    [[nodiscard]] std::optional<Record> problem() const {
        Record record = subject();
        if (platform::is_off_the_bus(folder_)) {
            record.outcome = Outcome::failed;
            record.detail =
                fmt::format("{} is lost: it has fallen off the PCI bus at {}", record.device, record.address);
            record.fault = FaultKind::lost;
            record.action = Action::reboot;
            return record;
        }
        if (driver_ == amd_vendor.driver) return std::nullopt;
        record.outcome = Outcome::error;
        record.detail =
            fmt::format("{} is on the PCI bus at {}, with {} bound to it; see the kernel log", record.device,
                        record.address, driver_.empty() ? "no driver" : "the driver " + printable(driver_));
        return record;
    }

    [[nodiscard]] std::vector<Record> read(bool is_guest) {
        read_board();
        read_sensors();  // first, since that wakes a GPU that sleeps
        if (!is_guest) read_link();
        status_.pcie_replays = value_in(folder_ / "pcie_replay_count");
        read_errors();
        std::vector<Record> records = gpu_status_records(status_);
        // What only NVIDIA's GPUs have. That nobody counts errors is worth knowing.
        std::erase_if(records, [](const Record& record) {
            return record.outcome == Outcome::unsupported && record.metric != "ecc_uncorrected";
        });
        return records;
    }

    [[nodiscard]] health::GpuLoad load() const {
        // Sensor 2 is the hottest spot of the chip. From the MI300 on there is no sensor 1, at its edge.
        const auto either = [&](const char* first, const char* second, double per_unit) {
            const DriverValue value = sensor(first, per_unit);
            return value ? value : sensor(second, per_unit);
        };
        return {either("temp2_input", "temp1_input", 1e3), either("power1_average", "power1_input", 1e6),
                status_.sm_clock_mhz, value_in(folder_ / "gpu_busy_percent")};
    }

private:
    [[nodiscard]] DriverValue sensor(const std::string& name, double per_unit = 1) const {
        return hwmon_.empty() ? DriverValue() : value_in(hwmon_ / name, per_unit);
    }

    void read_board() {
        Record& subject = status_.subject;
        subject.model = text_in(folder_ / "product_name");
        subject.serial = text_in(folder_ / "serial_number");
        const DriverValue memory_gib = value_in(folder_ / "mem_info_vram_total", 0x1p30);
        subject.versions = {{"vbios", text_in(folder_ / "vbios_version")},
                            {"vram", memory_gib ? fmt::format("{:.0f} GiB", memory_gib.value) : ""},
                            {"compute-partition", text_in(folder_ / "current_compute_partition")},
                            {"memory-partition", text_in(folder_ / "current_memory_partition")}};
        std::erase_if(subject.versions, [](const auto& setting) { return setting.second.empty(); });
    }

    /// The firmware throttles at a sensor's `crit`, and shuts the node down at its `emergency`.
    void read_sensors() {
        status_.power_limit_watts = sensor("power1_cap", 1e6);
        status_.sm_clock_mhz = sensor("freq1_input", 1e6);
        bool has_sensors = false;
        bool answers = false;
        for (const std::string name : {"temp1", "temp2", "temp3"}) {
            const DriverValue now = sensor(name + "_input");
            std::error_code absent;
            has_sensors = has_sensors || (!hwmon_.empty() && fs::exists(hwmon_ / (name + "_input"), absent));
            answers = answers || now;
            const auto compare = [&](const char* suffix, DriverValue& reached) {
                if (const DriverValue limit = sensor(name + suffix); now && limit.is_set())
                    reached = reached + DriverValue{Outcome::ok, now.value >= limit.value ? 1.0 : 0.0};
            };
            compare("_crit", status_.software_thermal_slowdown);
            compare("_emergency", status_.hardware_thermal_slowdown);
        }
        if (has_sensors && !answers)
            status_.hardware_thermal_slowdown = {Outcome::error, 0,
                                                 "its firmware gives no temperature; see the kernel log"};
    }

    /// The GPU's own link ends at a switch on its board, and is always at its best. So the least of the links
    /// on the way to the CPU counts.
    void read_link() {
        std::error_code gone;
        status_.pcie_max_width = lanes_in(folder_ / "max_link_width");
        DriverValue widest_path;
        for (fs::path step = fs::canonical(folder_, gone); fs::exists(step / "vendor", gone);
             step = step.parent_path()) {
            lower_to(status_.pcie_width, lanes_in(step / "current_link_width"));
            lower_to(widest_path, lanes_in(step / "max_link_width"));
            lower_to(status_.pcie_generation, generation_in(step / "current_link_speed"));
            lower_to(status_.pcie_max_generation, generation_in(step / "max_link_speed"));
        }
        lower_to(status_.pcie_max_width, widest_path);
        // One that has power states for its link lowers it when idle.
        status_.awake = !fs::exists(folder_ / "pp_dpm_pcie", gone) &&
                        text_in(folder_ / "power/runtime_status") != "suspended";
    }

    void read_errors() {
        static const platform::Regex counts_file(R"(^(?:aca_(\w+)|(\w+)_err_count)$)");
        std::set<std::string> seen;
        RasSum memory;
        RasSum xgmi;
        RasSum pcie;
        for (const fs::path& file : files_in(folder_ / "ras")) {
            const std::string name = file.filename();
            const auto found = counts_file.find(name);
            if (!found) continue;
            const std::string block = std::string((*found)[1]).append((*found)[2]);
            const auto text = platform::read_attribute(file);
            // The driver refuses the file of a block that has no counters. The memory controller has some.
            if ((!text && block != "umc") || !seen.insert(block).second) continue;
            RasSum& sum = block == "xgmi_wafl" ? xgmi : block == "pcie_bif" ? pcie : memory;
            sum.add(parse_ras_counts(text.value_or("")), block);
        }
        status_.clears_errors = Action::reboot;
        status_.ecc_corrected = memory.corrected;
        status_.ecc_uncorrected = memory.uncorrected;
        status_.ecc_deferred = memory.deferred;
        status_.xgmi_corrected = xgmi.corrected;
        status_.xgmi_uncorrected = xgmi.uncorrected;
        status_.pcie_uncorrected = pcie.uncorrected;
        const auto list = platform::read_attribute(folder_ / "ras/gpu_vram_bad_pages");
        if (!list) return;
        const auto pages = parse_bad_pages(*list);
        status_.bad_pages = pages
                                ? DriverValue{Outcome::ok, pages->all}
                                : DriverValue{Outcome::error, 0, "gpu_vram_bad_pages has an unknown format"};
        if (pages) status_.unreserved_bad_pages = {Outcome::ok, pages->unreserved};
    }

    fs::path folder_;
    fs::path hwmon_;
    std::string driver_;
    health::GpuStatus status_;
};

Record none_on_the_bus() {
    return {.outcome = Outcome::error, .detail = "none of this node's AMD GPUs is on the PCI bus"};
}

}  // namespace

std::optional<RasCounts> parse_ras_counts(std::string_view text) {
    static const platform::Regex counts(R"(^ue: (\d{1,20})\s+ce: (\d{1,20})(?:\s+de: (\d{1,20}))?(?:\s|$))");
    const auto found = counts.find(text);
    if (!found) return std::nullopt;
    const auto number = [&](std::size_t group) { return parse_number((*found)[group]).value_or(0); };
    return RasCounts{number(1), number(2), number(3)};
}

std::optional<BadPages> parse_bad_pages(std::string_view text) {
    // The driver cuts a line to 28 bytes, so a page's number of nine digits costs it its end.
    static const platform::Regex page(R"(^\s*0x[[:xdigit:]]+ : 0x[[:xdigit:]]+ : ([RPF]))");
    BadPages pages;
    while (const auto found = page.find(text)) {
        ++pages.all;
        pages.unreserved += (*found)[1] == "R" ? 0 : 1;
        text.remove_prefix(found->front().size());
    }
    return trim(text).empty() ? std::optional(pages) : std::nullopt;
}

std::vector<Record> read_health(const fs::path& root, bool with_load) {
    const std::vector<platform::PciGpu> gpus = platform::find_pci_gpus(root, amd_vendor);
    if (gpus.empty()) return {none_on_the_bus()};
    // A hypervisor makes up the links that its guest sees.
    const bool is_guest =
        platform::read_attribute(root / "proc/cpuinfo").value_or("").find(" hypervisor") != std::string::npos;
    std::vector<Record> records;
    std::size_t working = 0;
    for (std::size_t place = 0; place < gpus.size(); ++place) {
        GpuReader gpu(root, gpus[place], place);
        if (gpu.belongs_to_guest()) {
            ++working;
        } else if (auto problem = gpu.problem()) {
            records.push_back(std::move(*problem));
        } else {
            ++working;
            std::ranges::move(gpu.read(is_guest), std::back_inserter(records));
            if (with_load)
                std::ranges::move(gpu_load_records(gpu.subject(), gpu.load()), std::back_inserter(records));
        }
    }
    // With no driver at all, a count of 0 would blame the GPUs for it.
    if (working > 0) records.insert(records.begin(), health::gpu_count_record(working));
    return records;
}

std::vector<Record> count_processes(const fs::path& root) {
    const std::vector<platform::PciGpu> gpus = platform::find_pci_gpus(root, amd_vendor);
    std::map<std::string, std::set<std::string>> by_slot;
    for (const platform::KfdDevice& device : platform::find_kfd_devices(root)) {
        const std::vector<std::string> processes = platform::kfd_processes(root, device);
        by_slot[device.slot].insert(processes.begin(), processes.end());
    }
    std::vector<Record> records;
    for (std::size_t place = 0; place < gpus.size(); ++place) {
        Record& record = records.emplace_back(GpuReader(root, gpus[place], place).subject());
        record.metric = "processes";
        if (const auto found = by_slot.find(platform::pci_slot_of(record.address)); found != by_slot.end()) {
            record.values = {static_cast<double>(found->second.size())};
        } else {
            record.outcome = Outcome::error;
            record.detail = "the driver does not tell what runs on " + record.device;
        }
    }
    return records.empty() ? std::vector{none_on_the_bus()} : records;
}

}  // namespace fleetvet::microbench::amdgpu
