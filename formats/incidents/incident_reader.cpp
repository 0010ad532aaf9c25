#include "formats/incidents/incident_reader.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/text/json_objects.hpp"

namespace fleetvet::formats {
namespace {

constexpr std::size_t longest_name_bytes = 255;

/// Most likely its end was never written down, and it would hide all of the node's later incidents.
void warn_of_forgotten_ends(const std::string& file, IncidentReading& reading) {
    std::map<std::string_view, Time> last_start;
    std::map<std::pair<std::string_view, Time>, bool> has_end;
    for (const Incident& incident : reading.incidents) {
        Time& last = last_start[incident.node];
        last = std::max(last, incident.start);
        has_end[{incident.node, incident.start}] |= incident.end != still_open;
    }
    for (const auto& [key, ended] : has_end) {
        if (ended || key.second == last_start[key.first]) continue;
        reading.notes.warnings.push_back(
            fmt::format("{}: the incident of {} at {} has no end, yet later ones follow. A node counts as "
                        "down until such "
                        "an end is imported",
                        file, quoted(key.first), format_time(key.second)));
        return;
    }
}

}  // namespace

void IncidentReading::add(Incident incident) {
    if (incident.node.empty()) throw Error("it names no node");
    if (incident.node.size() > longest_name_bytes)
        throw Error("the node's name is longer than {} bytes", longest_name_bytes);
    if (incident.start == unknown_time) throw Error("its start is unknown");
    if (incident.end < incident.start) {
        throw Error("its end {} is before its start {}", format_time(incident.end),
                    format_time(incident.start));
    }
    incidents.push_back(std::move(incident));
}

bool looks_like_incidents(std::string_view text) {
    return looks_like_json(text) ? looks_like_incident_events(text) : looks_like_incident_table(text);
}

IncidentReading read_incidents(std::string_view text, const std::string& file,
                               const IncidentOptions& options) {
    if (trim(text).empty()) throw Error("{} is empty", file);
    if (trim(text) == "[]") return {};
    if (looks_like_json(text) && !options.columns.empty())
        throw Error("--map is for tables, and {} contains JSON", file);
    IncidentReading reading = looks_like_json(text) ? read_incident_events(text, file, options)
                                                    : read_incident_table(text, file, options);
    warn_of_forgotten_ends(file, reading);
    return reading;
}

}  // namespace fleetvet::formats
