#pragma once

// Synthetic incident logs, from processes whose hazards are known.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "demo/synthetic_incidents.hpp"

namespace fleetvet::testing {

inline constexpr Time log_start = std::chrono::sys_days{std::chrono::year{2025} / 1 / 1};

/// That many days into the log.
[[nodiscard]] Time on_day(double day);

using demo::IncidentProcess;

/// The nodes are n0, n1 and so on. The last incidents may end after the log does.
[[nodiscard]] IncidentLog synthetic_incidents(const IncidentProcess& process, std::uint64_t seed);

/// A process, and what real logs add to it.
struct LogKind {
    std::string_view name;
    IncidentProcess process;
    std::optional<IncidentProcess> later;  ///< Takes over on `change_day`, with nodes' own rates drawn anew.
    double change_day = 0;
    std::size_t bursts = 0;         ///< In each, a rack of 32 nodes goes down at once.
    double trend = 1;               ///< Incidents so far grow with this power of the time.
    double late_share = 0;          ///< Of the nodes, which join at some time in the log.
    bool names_sound_nodes = true;  ///< If not, a node is known only from its first incident.
};

/// Those on which the risk's accuracy is measured.
[[nodiscard]] std::vector<LogKind> log_kinds();

[[nodiscard]] IncidentLog synthetic_log(const LogKind& kind, std::uint64_t seed);

}  // namespace fleetvet::testing
