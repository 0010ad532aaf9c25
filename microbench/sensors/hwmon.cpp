// Fans and power supplies that the kernel reads itself. To a sensor chip a dead fan and an empty header look
// alike, so a fan at rest is no fault here, and only the cohort can miss it.

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {
namespace {

namespace fs = std::filesystem;

struct Chip {
    fs::path folder;
    std::string name;

    /// `channel` is such as "fan2".
    [[nodiscard]] bool has(const std::string& channel, const char* flag) const {
        return number_in(folder / (channel + flag)).value_or(0) != 0;
    }

    [[nodiscard]] std::string phrase(const std::string& channel) const {
        return name + ' ' + platform::read_attribute(folder / (channel + "_label")).value_or(channel);
    }

    [[nodiscard]] std::vector<std::string> channels(const std::string& kind) const {
        std::vector<std::string> names;
        for (const fs::path& file : entries_like(folder, kind + "*_input")) {
            const std::string whole = file.filename();
            names.push_back(whole.substr(0, whole.find('_')));
        }
        return names;
    }

    /// PMBus labels an input so. The board's voltage regulators speak it too, but have no fan.
    [[nodiscard]] bool is_power_supply() const {
        return platform::read_attribute(folder / "in1_label") == "vin" && !channels("fan").empty();
    }
};

void add_supply_alarms(const Chip& chip, std::vector<std::string>& alarms) {
    for (const char* kind : {"in", "curr", "temp"}) {
        for (const std::string& channel : chip.channels(kind)) {
            if (chip.has(channel, "_crit_alarm") || chip.has(channel, "_lcrit_alarm"))
                alarms.push_back(chip.phrase(channel) + " is past its critical limit");
        }
    }
    for (const std::string& fan : chip.channels("fan")) {
        if (chip.has(fan, "_fault")) alarms.push_back(chip.phrase(fan) + " has failed");
    }
}

}  // namespace

std::vector<Record> read_hwmon(const Machine& machine) {
    std::vector<std::string> at_rest;
    std::vector<std::string> fan_alarms;
    std::vector<std::string> supply_alarms;
    double fans = 0;
    bool has_supplies = false;
    for (const fs::path& folder : entries_like(machine.root / "sys/class/hwmon", "hwmon*")) {
        Chip chip{folder, platform::read_attribute(folder / "name").value_or("hwmon")};
        // A GPU stops its fan while it is cool.
        if (chip.name == "amdgpu" || chip.name == "nouveau" || chip.name == "i915" || chip.name == "xe")
            continue;
        if (chip.is_power_supply()) {
            std::error_code unnamed;
            if (const fs::path device = fs::read_symlink(folder / "device", unnamed); !unnamed)
                chip.name += ' ' + device.filename().native();
            has_supplies = true;
            add_supply_alarms(chip, supply_alarms);
            continue;
        }
        for (const std::string& fan : chip.channels("fan")) {
            const double rpm = number_in(folder / (fan + "_input")).value_or(0);
            const bool is_switched_off = number_in(folder / ("pwm" + fan.substr(3))) == 0;
            if (rpm > 0 || is_switched_off) {
                ++fans;
            } else {
                at_rest.push_back(chip.phrase(fan));
            }
            const bool is_slow = rpm < number_in(folder / (fan + "_min")).value_or(0);
            if (rpm > 0 && !is_switched_off && (is_slow || chip.has(fan, "_fault")))
                fan_alarms.push_back(chip.phrase(fan) + (is_slow ? " turns too slowly" : " reports a fault"));
        }
    }
    const bool has_fans = fans > 0 || !at_rest.empty();
    if (!has_fans && !has_supplies) throw Error("no sensor chip shows a fan or a power supply");
    std::vector records{warning("hwmon_fan_alarms", fan_alarms, FaultKind::thermal, Action::check_cooling)};
    if (has_fans) {
        records.push_back(amount("hwmon_fans", "fans", fans,
                                 at_rest.empty() ? "" : printable("at rest: " + join(at_rest, ", "))));
    } else {
        records.push_back(unread("hwmon_fans", "hwmon: no sensor chip shows a fan"));
    }
    if (has_supplies)
        records.push_back(
            warning("hwmon_power_alarms", supply_alarms, FaultKind::power, Action::check_power));
    return records;
}

}  // namespace fleetvet::microbench::sensors
