#pragma once

// A site's incident log: a table, Slurm's `sacctmgr show event -P`, or JSON events. docs/how-it-works/risk.md
// has the layouts.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/planning/incident.hpp"
#include "formats/results/import_options.hpp"

namespace fleetvet::formats {

/// A file with more, counting each node of a host list, is refused.
inline constexpr std::size_t max_incidents = 2'000'000;

struct IncidentOptions {
    std::optional<Time> day_zero;  ///< From which JSON events count their days.
    DateOrder date_order = DateOrder::unknown;
    std::vector<std::string> columns;  ///< `--map`: ROLE=COLUMN, for node, start, end, category and detail.
};

struct IncidentReading {
    std::vector<Incident> incidents;  ///< As the file has them: they may repeat and overlap.
    std::optional<Time> since;        ///< When the log begins, if its layout says.
    std::size_t planned = 0;          ///< Slurm's events that are no fault, such as maintenance. Left out.
    Reading notes;                    ///< Its warnings and bad rows.

    /// Throws `Error` if the incident lacks a node or a start, or ends before it starts.
    void add(Incident incident);
};

[[nodiscard]] bool looks_like_incidents(std::string_view text);

/// A bad row is noted and left out. What makes the whole file unreadable throws `Error`.
[[nodiscard]] IncidentReading read_incidents(std::string_view text, const std::string& file,
                                             const IncidentOptions& options = {});

[[nodiscard]] bool looks_like_incident_events(std::string_view text);
[[nodiscard]] IncidentReading read_incident_events(std::string_view text, const std::string& file,
                                                   const IncidentOptions& options);

[[nodiscard]] bool looks_like_incident_table(std::string_view text);
[[nodiscard]] IncidentReading read_incident_table(std::string_view text, const std::string& file,
                                                  const IncidentOptions& options);

}  // namespace fleetvet::formats
