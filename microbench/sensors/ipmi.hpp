#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::microbench::sensors {

/// A line of `ipmitool sdr type`: "Power Supply 1 | 06h | ok | 10.1 | 95 Watts, Presence detected".
struct BmcSensor {
    std::string name;
    std::string
        status;  ///< "ok", "ns" for no reading, or a threshold. A sensor of states is never worse than "ok".
    std::string entity;   ///< The kind of part, a dot and its number.
    std::string reading;  ///< In lower case.
};

/// Other lines are passed over. Throws `Error` if there are only such.
[[nodiscard]] std::vector<BmcSensor> parse_bmc_sensors(std::string_view text);

}  // namespace fleetvet::microbench::sensors
