// The node's own NVMe drives. Those behind a fabric are some server's.

#include "microbench/sensors/nvme.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {
namespace {

namespace fs = std::filesystem;

struct Drive {
    std::string name;    ///< "nvme0"
    std::string phrase;  ///< With its serial.
    bool is_dead = false;
};

std::vector<Drive> find_drives(const fs::path& root) {
    std::vector<Drive> drives;
    for (const fs::path& folder : entries_like(root / "sys/class/nvme", "nvme*")) {
        if (platform::read_attribute(folder / "transport").value_or("pcie") != "pcie") continue;
        const std::string name = folder.filename();
        const std::string serial = platform::read_attribute(folder / "serial").value_or("");
        drives.push_back({name,
                          serial.empty() ? name : fmt::format("{} (serial {})", name, printable(serial)),
                          platform::read_attribute(folder / "state") == "dead"});
    }
    return drives;
}

/// The addresses of the drives that are on the PCI bus and have no controller. The kernel removes the
/// controller of one that fails to start or to reset, and unbinds it. `controllers` is how many are left.
std::vector<std::string> abandoned_drives(const fs::path& root, std::size_t controllers) {
    std::error_code absent;
    if (!fs::is_directory(root / "sys/class/nvme", absent)) return {};  // the driver is not loaded
    std::size_t drives = 0;
    std::vector<std::string> addresses;
    for (const fs::path& device : entries_like(root / "sys/bus/pci/devices", "*")) {
        if (platform::read_attribute(device / "class") != "0x010802" ||
            fs::is_symlink(device / "physfn", absent))
            continue;
        // One that is meant for a guest or for SPDK is another driver's.
        std::string driver = fs::read_symlink(device / "driver", absent).filename();
        if (driver.empty()) driver = platform::read_attribute(device / "driver_override").value_or("");
        if (!driver.empty() && driver != "(null)" && driver != "nvme") continue;
        ++drives;
        if (entries_like(device / "nvme", "nvme*").empty()) addresses.push_back(device.filename());
    }
    if (drives <= controllers) return {};
    return addresses;
}

struct WarningBit {
    unsigned mask;
    std::string_view meaning;
    bool fails;
};

/// Some drives call themselves unreliable once they have had their rated writes, and work on for years.
constexpr auto warning_bits = std::to_array<WarningBit>({
    {0x01, "has run out of spare blocks", true},
    {0x02, "is too hot or too cold", false},
    {0x04, "calls itself unreliable", false},
    {0x08, "has become read-only", true},
    {0x10, "can no longer save its cache when the power fails", false},
});

SmartLog ask_drive(const std::vector<std::string>& command, Deadline deadline) {
    // smartctl's exit status tells of the drive's health too.
    const ToolOutput output = run_tool(command, deadline);
    try {
        return parse_smart_log(output.text);
    } catch (const Error&) {
        if (output.problem.empty()) throw;
        throw Error("{}", output.problem);
    }
}

}  // namespace

SmartLog parse_smart_log(std::string_view json) {
    const nlohmann::json whole = nlohmann::json::parse(json, nullptr, false);
    const char* section = "nvme_smart_health_information_log";
    const bool is_of_smartctl = whole.contains(section);
    const nlohmann::json& log = is_of_smartctl ? whole[section] : whole;
    const auto number = [&](const char* key, double most) {
        const nlohmann::json* value = log.contains(key) ? &log[key] : nullptr;
        // nvme-cli can spell out the bits beside their value, and writes some counts as strings.
        if (value != nullptr && value->contains("value")) value = &(*value)["value"];
        std::optional<double> found;
        if (value != nullptr && value->is_number()) found = value->get<double>();
        if (value != nullptr && value->is_string()) found = parse_number(value->get<std::string>());
        if (!found || *found < 0 || *found > most) throw Error("the SMART log has no valid {}", key);
        return *found;
    };
    return {static_cast<unsigned>(number("critical_warning", 255)),
            number(is_of_smartctl ? "percentage_used" : "percent_used", 255),
            number("media_errors", 0x1p128)};
}

std::vector<Record> read_nvme_states(const Machine& machine) {
    std::vector<std::string> dead;
    const std::vector<Drive> drives = find_drives(machine.root);
    for (const Drive& drive : drives) {
        if (drive.is_dead) dead.push_back("the kernel has given up on " + drive.phrase);
    }
    for (const std::string& address : abandoned_drives(machine.root, drives.size()))
        dead.push_back(fmt::format("the drive at {} is on the PCI bus, but has no controller", address));
    if (drives.empty() && dead.empty()) throw Error("the node has no NVMe drive");
    return {failure("nvme_dead", dead, FaultKind::storage, Action::check_storage)};
}

std::vector<Record> read_smart_logs(const Machine& machine) {
    const std::vector<Drive> drives = find_drives(machine.root);
    if (drives.empty()) throw Error("the node has no NVMe drive");
    const auto nvme = machine.find_tool("nvme");
    const auto tool = nvme ? nvme : machine.find_tool("smartctl");
    if (!tool) throw Error("neither nvme-cli nor smartctl is installed");
    std::vector<std::future<SmartLog>> logs;
    for (const Drive& drive : drives) {
        const std::string device = machine.root / "dev" / drive.name;
        const auto command = nvme ? std::vector<std::string>{*tool, "smart-log", device, "-o", "json"}
                                  : std::vector<std::string>{*tool, "-j", "-A", "-d", "nvme", device};
        logs.push_back(start_detached([command, end = machine.deadline] { return ask_drive(command, end); }));
    }
    std::vector<Record> records;
    std::vector<std::string> warnings;
    std::vector<std::string> failures;
    std::vector<std::string> unknown;
    std::size_t refusals = 0;
    for (std::size_t i = 0; const Drive& drive : drives) {
        try {
            std::future<SmartLog>& pending = logs[i++];
            if (pending.wait_until(machine.deadline) != std::future_status::ready) throw NoAnswer(drive.name);
            const SmartLog log = pending.get();
            for (const WarningBit& bit : warning_bits) {
                if ((log.critical_warning & bit.mask) != 0)
                    (bit.fails ? failures : warnings)
                        .push_back(fmt::format("{} {}", drive.phrase, bit.meaning));
            }
            records.push_back(total("nvme_media_errors", drive.phrase, log.media_errors));
            records.push_back(total("nvme_wear", drive.phrase, log.percent_used, "%"));
        } catch (const NoAnswer&) {
            unknown.push_back(drive.phrase + " does not answer");
        } catch (const Error& error) {
            ++refusals;
            unknown.push_back(fmt::format("{} is not read: {}", drive.name, error.what()));
        }
    }
    if (refusals == drives.size()) throw Error("{}", unknown[0]);
    warnings.insert(warnings.end(), unknown.begin(), unknown.end());
    records.push_back(warning("nvme_warnings", warnings, FaultKind::storage, Action::check_storage));
    // A count of 0 would vouch for the drives that were not read, and settle their earlier failures.
    records.push_back(failures.empty() && !unknown.empty()
                          ? unread("nvme_failures", "nvme-smart: " + printable(unknown[0]))
                          : failure("nvme_failures", failures, FaultKind::storage, Action::replace_part));
    return records;
}

}  // namespace fleetvet::microbench::sensors
