#pragma once

// What a passive reading leaves for the next, which judges how far each counter has grown since.

#include <filesystem>
#include <vector>

#include "agent/health/monitor.hpp"

namespace fleetvet::agent {

/// Over a longer gap nobody knows when a counter grew, or whether the part has been mended since.
inline constexpr std::chrono::hours max_watch_gap{1};

struct EarlierTotals {
    std::vector<Record> records;
    Duration elapsed{};

    /// `reading` as it was then, with none of its failures. A counter that cannot be followed back has its
    /// present value: that of a part that is new or was not read, and every one of a part that has been
    /// reset.
    [[nodiscard]] std::vector<Record> of(const std::vector<Record>& reading) const;
};

/// Those that `keep_totals` left. None after a reboot, a change of driver or a long gap, or if their file
/// cannot be believed.
[[nodiscard]] EarlierTotals earlier_totals(const MonitorContext& context, Time now);

/// Throws `Error`.
void keep_totals(const MonitorContext& context, Time now, const std::vector<Record>& reading);

}  // namespace fleetvet::agent
