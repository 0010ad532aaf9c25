#include "cli/commands/results/import_incidents.hpp"

#include <algorithm>

#include "cli/options/filters.hpp"
#include "cli/options/node_sets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace fleetvet::cli {

void IncidentImportOptions::declare(Options& options) {
    options.texts(
        "--nodes", "SET", nodes,
        "With an incident log: the fleet, or its nodes that never failed. With telemetry: only these");
    options.text("--since", "TIME", since,
                 "With an incident log: when it begins (default: its first incident). With --prometheus: the "
                 "start of the period, such as 7d");
}

IncidentImport::IncidentImport(const IncidentImportOptions& options, DateOrder date_order,
                               std::vector<std::string> columns)
    : options_{.date_order = date_order, .columns = std::move(columns)} {
    if (!options.nodes.empty()) roster_ = NodeOptions{options.nodes}.resolve("", {});
    if (!options.since.empty()) since_ = options_.day_zero = parse_moment(options.since, "--since");
    if (since_ == unknown_time) throw Error("--since takes a real time, such as 2026-01-01");
    nodes_.insert(roster_.begin(), roster_.end());
}

formats::IncidentReading IncidentImport::read(std::string_view text, const std::string& file) {
    formats::IncidentReading reading = read_incidents(text, file, options_);
    ++files_;
    planned_ += reading.planned;
    if (!since_) since_ = reading.since;
    for (const Incident& incident : reading.incidents) nodes_.insert(incident.node);
    incidents_.insert(incidents_.end(), reading.incidents.begin(), reading.incidents.end());
    return reading;
}

void IncidentImport::check_options_were_used() const {
    if (!has_files() && (since_ || !roster_.empty()))
        throw Error("--nodes and --since are for incident logs; if that is one, add --format incidents");
}

history::AddedIncidents IncidentImport::store(history::Store& store) {
    const history::AddedIncidents added = add_incidents(store, incidents_, roster_, since_);
    const auto warn_of = [&](std::string_view what, auto test) {
        if (const auto count = static_cast<std::size_t>(std::ranges::count_if(incidents_, test)); count > 0)
            print_warning(fmt::format("{} {}", counted(count, "incident"), what));
    };
    warn_of("began before --since, and will count only as their nodes' history",
            [&](const Incident& incident) { return since_ && incident.start < *since_; });
    warn_of("began in the future; check the dates and their zone",
            [now = platform::current_time()](const Incident& incident) { return incident.start > now; });
    const IncidentLog log = load_incident_log(store);
    if (std::ranges::all_of(log.nodes, [](const auto& node) { return node.second.known == Time::max(); })) {
        print_warning(
            "the log names only nodes that failed, so the risk of a first incident will come out too high; "
            "give the whole fleet with --nodes");
    }
    return added;
}

std::string IncidentImport::summary(const history::AddedIncidents& added) const {
    std::vector<std::string> parts{
        fmt::format("Stored {} for {}", counted(added.stored, "incident"), counted(nodes_.size(), "node"))};
    const auto add = [&](std::size_t count, std::string_view what) {
        if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
    };
    add(added.known, "already in the store");
    add(added.ended, "now ended");
    add(static_cast<std::size_t>(std::ranges::count(incidents_, still_open, &Incident::end)), "still open");
    add(planned_, "left out as planned work");
    return join(parts, "; ") + ".\n";
}

}  // namespace fleetvet::cli
