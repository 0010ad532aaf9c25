// Fans and power supplies as the BMC sees them. Some boards call an empty header critical, and some sites
// leave a supply unplugged, so neither fails by itself: a part that has died shows in the count of working
// ones.

#include "microbench/sensors/ipmi.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"

namespace fleetvet::microbench::sensors {
namespace {

bool says(const BmcSensor& sensor, std::initializer_list<std::string_view> states) {
    return std::ranges::any_of(
        states, [&](std::string_view state) { return sensor.reading.find(state) != std::string::npos; });
}

/// Dell names every supply's sensor "Status".
std::string sensor_phrase(const BmcSensor& sensor) {
    return sensor.entity.starts_with("10.") ? fmt::format("{} ({})", sensor.name, sensor.entity)
                                            : sensor.name;
}

/// Its states, without the value that may lead them.
std::string trouble_of(const BmcSensor& sensor) {
    std::vector<std::string> states;
    for (const std::string& piece : split(sensor.reading, ',')) {
        const std::string_view state = trim(piece);
        if (!state.empty() && !is_digit(state[0]) && state != "presence detected") states.emplace_back(state);
    }
    return sensor_phrase(sensor) + ": " + join(states, ", ");
}

bool is_critical(const BmcSensor& sensor) {
    return sensor.status.ends_with("cr") || sensor.status.ends_with("nr");
}

/// What is wrong with the parts of one kind.
struct BmcTroubles {
    std::vector<std::string> warnings;
    std::vector<std::string> shortages;  ///< Too few are left to run the node.

    /// Returns whether the sensor is about a group of parts.
    bool take_redundancy(const BmcSensor& sensor) {
        if (says(sensor, {"insufficient resources"})) {
            shortages.push_back(trouble_of(sensor));
        } else if (says(sensor, {"redundancy lost", "redundancy degraded", "non-redundant"})) {
            warnings.push_back(trouble_of(sensor));
        }
        return says(sensor, {"redundan"});
    }
};

void add_bmc_fans(const std::vector<BmcSensor>& sensors, std::vector<Record>& records) {
    BmcTroubles troubles;
    std::vector<std::string> idle;
    double working = 0;
    for (const BmcSensor& sensor : sensors) {
        if (troubles.take_redundancy(sensor)) continue;
        const bool has_failed = says(sensor, {"to off line", "to degraded", "to critical",
                                              "to non-recoverable", "install error", "failure asserted"});
        // A fan that is over its upper threshold still cools.
        const bool is_stalled = is_critical(sensor) && !sensor.status.starts_with('u');
        if (has_failed) {
            troubles.warnings.push_back(trouble_of(sensor));
        } else if (is_stalled || sensor.status == "lnc" || sensor.status == "nc") {
            troubles.warnings.push_back(
                sensor.name + (is_stalled ? " is past its critical limit" : " is past its warning limit"));
        }
        // One that the BMC has stopped reads 0 and "ok".
        if (sensor.status == "ns" || is_stalled || has_failed) {
            idle.push_back(sensor.name);
        } else if (says(sensor, {" rpm", " percent", "to running"})) {
            ++working;
        }
    }
    records.push_back(warning("fan_faults", troubles.warnings, FaultKind::thermal, Action::check_cooling));
    records.push_back(failure("too_few_fans", troubles.shortages, FaultKind::thermal, Action::check_cooling));
    if (working > 0 || !idle.empty()) {
        records.push_back(amount("fans", "fans", working,
                                 idle.empty() ? "" : "not working or absent: " + join(idle, ", ")));
    } else {
        records.push_back(unread("fans", "ipmi: the BMC has no reading of a fan"));
    }
}

void add_bmc_supplies(const std::vector<BmcSensor>& sensors, std::vector<Record>& records) {
    BmcTroubles troubles;
    std::vector<std::string> idle;
    double working = 0;
    for (const BmcSensor& sensor : sensors) {
        if (troubles.take_redundancy(sensor)) continue;
        // A lost feed is the rack's, and a supply that has none may call itself failed too.
        const bool lacks_input = says(sensor, {"ac lost", "ac out-of-range"});
        const bool has_failed = says(sensor, {"failure detected"}) && !lacks_input;
        if (lacks_input || has_failed || says(sensor, {"config error"}) ||
            (says(sensor, {"predictive failure"}) && !says(sensor, {"deasserted"}))) {
            troubles.warnings.push_back(trouble_of(sensor));
        } else if (is_critical(sensor)) {
            troubles.warnings.push_back(sensor_phrase(sensor) + " is past its critical limit");
        }
        if (has_failed || sensor.status == "ns" || sensor.reading.empty()) {
            idle.push_back(sensor_phrase(sensor));
        } else if (says(sensor, {"presence detected"})) {
            ++working;
        }
    }
    records.push_back(warning("power_faults", troubles.warnings, FaultKind::power, Action::check_power));
    records.push_back(failure("too_little_power", troubles.shortages, FaultKind::power, Action::check_power));
    if (working > 0) {
        records.push_back(amount("power_supplies", "supplies", working,
                                 idle.empty() ? "" : "not working or absent: " + join(idle, ", ")));
    } else {
        records.push_back(unread("power_supplies", "ipmi: the BMC shows no power supply as present"));
    }
}

}  // namespace

std::vector<BmcSensor> parse_bmc_sensors(std::string_view text) {
    std::vector<BmcSensor> sensors;
    for (const std::string& line : split(text, '\n')) {
        const std::vector<std::string> cells = split(line, '|');
        if (cells.size() != 5 || !trim(cells[1]).ends_with('h')) continue;
        const auto cell = [&](std::size_t i) { return printable(trim(cells[i])); };
        sensors.push_back({cell(0), cell(2), cell(3), to_lower(cell(4))});
    }
    if (sensors.empty() && !trim(text).empty()) throw Error("ipmitool printed {}", quoted(trim(text)));
    return sensors;
}

std::vector<Record> read_ipmi(const Machine& machine) {
    const auto exists = [&](const char* device) { return std::filesystem::exists(machine.root / device); };
    if (!exists("dev/ipmi0") && !exists("dev/ipmi/0") && !exists("dev/ipmidev/0"))
        throw Error("there is no /dev/ipmi0");
    const auto tool = machine.find_tool("ipmitool");
    if (!tool) throw Error("ipmitool is not installed");
    // One after the other, since each would cancel the other's reservation of the BMC's list.
    const auto list = [&](const char* type) {
        const ToolOutput output = run_tool({*tool, "sdr", "type", type}, machine.deadline);
        if (!output.problem.empty()) throw Error("{}", output.problem);
        return parse_bmc_sensors(output.text);
    };
    const std::vector<BmcSensor> fans = list("Fan");
    const std::vector<BmcSensor> supplies = list("Power Supply");
    // A BMC that is starting has read nothing yet, which is no loss of every fan.
    const auto is_read = [](const BmcSensor& sensor) { return sensor.status != "ns"; };
    const bool knows_fans = std::ranges::any_of(fans, is_read);
    if (!knows_fans && std::ranges::none_of(supplies, is_read))
        throw Error("the BMC has no reading of a fan or a power supply");
    std::vector<Record> records;
    add_bmc_fans(knows_fans ? fans : std::vector<BmcSensor>(), records);
    add_bmc_supplies(supplies, records);
    return records;
}

}  // namespace fleetvet::microbench::sensors
