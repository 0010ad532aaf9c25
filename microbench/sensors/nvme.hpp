#pragma once

#include <string_view>

namespace fleetvet::microbench::sensors {

/// From an NVMe drive's SMART log.
struct SmartLog {
    unsigned critical_warning = 0;  ///< The bits of the NVMe specification.
    double percent_used = 0;
    double media_errors = 0;
};

/// Reads `nvme smart-log -o json` or `smartctl -j -A`. Throws `Error`.
[[nodiscard]] SmartLog parse_smart_log(std::string_view json);

}  // namespace fleetvet::microbench::sensors
