// The host's memory: its size, its modules, and the errors that the kernel's EDAC drivers count.

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/smbios.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {
namespace {

namespace fs = std::filesystem;

/// A NUMA node with no CPU may be a GPU's memory, which comes and goes with its driver.
double kib_without_cpus(const fs::path& root) {
    double kib = 0;
    for (const fs::path& node : entries_like(root / "sys/devices/system/node", "node*")) {
        if (platform::read_attribute(node / "cpulist") == "")
            kib += number_after("MemTotal:", platform::read_attribute(node / "meminfo").value_or(""))
                       .value_or(0);
    }
    return kib;
}

/// An empty slot has no folder, or the size 0. Some drivers list ranks in place of modules.
std::vector<fs::path> modules_of(const fs::path& controller) {
    std::vector<fs::path> modules = entries_like(controller, "dimm*");
    if (modules.empty()) modules = entries_like(controller, "rank*");
    std::erase_if(modules, [](const fs::path& one) { return number_in(one / "size").value_or(0) == 0; });
    return modules;
}

/// Each module's count, and as the controller's own what it could not place.
std::vector<std::pair<std::string, double>> errors_in(const fs::path& controller, const std::string& kind) {
    std::vector<std::pair<std::string, double>> errors;
    const std::string name = controller.filename();
    double unplaced = number_in(controller / (kind + "_count")).value_or(0);
    for (const fs::path& module : modules_of(controller)) {
        const double count = number_in(module / ("dimm_" + kind + "_count")).value_or(0);
        const std::string label = platform::read_attribute(module / "dimm_label").value_or("");
        errors.emplace_back(fmt::format("{}/{}{}", name, module.filename().native(),
                                        label.empty() ? "" : " (" + printable(label) + ')'),
                            count);
        unplaced -= count;
    }
    errors.emplace_back(name, std::max(unplaced, 0.0));
    return errors;
}

}  // namespace

std::vector<MemorySlot> parse_memory_slots(std::string_view table) {
    constexpr std::size_t header_bytes = 4;
    constexpr std::size_t memory_device = 17;
    constexpr std::size_t end_of_table = 127;
    constexpr std::size_t size_at = 0x0c;
    constexpr std::size_t locator_at = 0x10;
    const auto byte = [&](std::size_t at) -> std::size_t { return static_cast<unsigned char>(table[at]); };
    std::vector<MemorySlot> slots;
    while (table.size() >= header_bytes && byte(0) != end_of_table) {
        // A structure's strings follow its fields, and end with two zeros.
        const std::size_t length = byte(1);
        const std::size_t end = table.find(std::string_view("\0\0", 2), length);
        if (length < header_bytes || end == std::string_view::npos)
            throw Error("the SMBIOS table is cut off");
        if (byte(0) == memory_device && length > locator_at) {
            const std::vector<std::string> strings = split(table.substr(length, end - length), '\0');
            const std::size_t locator = byte(locator_at);
            slots.push_back(
                {locator > 0 && locator <= strings.size() ? printable(trim(strings[locator - 1])) : "",
                 byte(size_at) != 0 || byte(size_at + 1) != 0});
        }
        table.remove_prefix(end + 2);
    }
    return slots;
}

std::vector<Record> read_memory(const Machine& machine) {
    const std::string meminfo = platform::read_file(machine.root / "proc/meminfo");
    const auto kib = number_after("MemTotal:", meminfo);
    if (!kib) throw Error("/proc/meminfo has no MemTotal");
    const double gib = (*kib - kib_without_cpus(machine.root)) / 0x1p20;
    std::vector records{amount("memory_size", "GiB", std::round(10 * gib) / 10)};
    if (const auto poisoned = number_after("HardwareCorrupted:", meminfo))
        records.push_back(total("poisoned_memory", "the kernel", *poisoned, "KiB"));
    return records;
}

std::vector<Record> read_dimms(const Machine& machine) {
    const std::vector<MemorySlot> slots =
        parse_memory_slots(platform::read_file(machine.root / "sys/firmware/dmi/tables/DMI"));
    std::vector<std::string> empty;
    for (const MemorySlot& slot : slots) {
        if (!slot.is_filled) empty.push_back(slot.name);
    }
    if (empty.size() == slots.size()) throw Error("the firmware lists no memory module");
    return {amount("dimms", "DIMMs", static_cast<double>(slots.size() - empty.size()),
                   empty.empty() ? "" : "empty: " + join(empty, ", "))};
}

std::vector<Record> read_edac(const Machine& machine) {
    std::vector<Record> records;
    std::size_t modules = 0;
    for (const fs::path& controller : entries_like(machine.root / "sys/devices/system/edac/mc", "mc*")) {
        if (!number_in(controller / "ce_count")) continue;
        modules += modules_of(controller).size();
        const double days = std::max(1.0, number_in(controller / "seconds_since_reset").value_or(0) / 86'400);
        for (const auto& [place, count] : errors_in(controller, "ce")) {
            records.push_back(total("edac_corrected", place, count));
            records.push_back(total("edac_corrected_per_day", place, std::floor(count / days)));
        }
        for (const auto& [place, count] : errors_in(controller, "ue"))
            records.push_back(total("edac_uncorrected", place, count));
    }
    if (records.empty()) throw Error("no EDAC driver is loaded for the memory controllers");
    if (modules > 0) records.push_back(amount("edac_dimms", "DIMMs", static_cast<double>(modules)));
    return records;
}

}  // namespace fleetvet::microbench::sensors
