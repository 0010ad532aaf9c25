#include "history/ledger/incidents.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/results/monitors.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/roster.hpp"
#include "history/results/snapshot_row.hpp"

namespace fleetvet::history {
namespace {

using Source = Incident::Source;

void add_incident(Connection& connection, const Incident& incident, AddedIncidents& added) {
    const auto run = [&](const char* sql, const auto&... more) {
        return connection
            .query(sql, incident.node, micros(incident.start), incident.category, incident.detail, more...)
            .exec();
    };
    if (incident.end == still_open) {
        ++(run("INSERT OR IGNORE INTO incidents VALUES (?, ?, 0, ?, ?, NULL)") > 0 ? added.stored
                                                                                   : added.known);
        return;
    }
    // An open incident may have been reworded by the time that it ends.
    const int was_open =
        connection
            .query("DELETE FROM incidents WHERE node = ? AND began = ? AND source = 0 AND ended IS NULL",
                   incident.node, micros(incident.start))
            .exec();
    if (run("INSERT OR IGNORE INTO incidents VALUES (?, ?, 0, ?, ?, ?)", micros(incident.end)) > 0) {
        ++(was_open > 0 ? added.ended : added.stored);
    } else {
        const int later = run(
            "UPDATE incidents SET ended = ?5 WHERE (node, began, source, category, detail) = (?, ?, 0, ?, ?) "
            "AND ended < ?5",
            micros(incident.end));
        ++(later > 0 ? added.ended : added.known);
    }
}

void read_stored(Connection& connection, Time until, IncidentLog& log) {
    SQLite::Statement& rows = connection.query(
        "SELECT node, began, ended, category, detail, source FROM incidents WHERE began <= ?", micros(until));
    while (rows.executeStep()) {
        log.incidents.push_back({rows.getColumn(0).getString(), time_in(rows, 1),
                                 rows.isColumnNull(2) ? still_open : time_in(rows, 2),
                                 rows.getColumn(3).getString(), rows.getColumn(4).getString(),
                                 rows.getColumn(5).getInt() == 0 ? Source::imported : Source::defect});
    }
}

void read_roster(Connection& connection, Time until, IncidentLog& log) {
    SQLite::Statement& rows = connection.query(
        "WITH site (start) AS (SELECT min(time) FROM (SELECT min(began) AS time FROM incidents WHERE source "
        "= 0 "
        "UNION ALL SELECT min(since) FROM watched)) "
        "SELECT node, coalesce(since, start), listed FROM watched, site");
    log.has_site_log = false;
    while (rows.executeStep()) {
        const Time since = rows.isColumnNull(1) ? until : std::min(time_in(rows, 1), until);
        const bool begun = !rows.isColumnNull(1) && time_in(rows, 1) <= until;
        log.nodes[rows.getColumn(0).getString()] = {
            since, begun && rows.getColumn(2).getInt() != 0 ? since : Time::max()};
        log.has_site_log = log.has_site_log || begun;
    }
}

void read_measured_nodes(Connection& connection, Time until, IncidentLog& log) {
    SQLite::Statement& rows = connection.query(
        "SELECT node, min((SELECT min(time) FROM snapshots WHERE track = tracks.id AND time > 0)) AS first "
        "FROM tracks GROUP BY node HAVING first IS NULL OR first <= ?",
        micros(until));
    while (rows.executeStep()) {
        const Time first = rows.isColumnNull(1) ? Time::max() : time_in(rows, 1);
        const auto [watch, is_new] =
            log.nodes.try_emplace(rows.getColumn(0).getString(), NodeWatch{first, first});
        watch->second.known = std::min(watch->second.known, first);
    }
}

void read_holds(Store& store, Time until, IncidentLog& log) {
    using Kind = QuarantineAction::Kind;
    std::map<std::string, std::size_t> open;
    for (const QuarantineAction& action : audit_log(store)) {
        if (action.time > until) continue;
        if (action.kind == Kind::hold || action.kind == Kind::adopt) {
            if (action.reason.starts_with(manual_hold_prefix)) continue;
            if (open.try_emplace(action.node, log.incidents.size()).second)
                log.incidents.push_back(
                    {action.node, action.time, still_open, "hold", action.reason, Source::hold});
        } else if (action.kind == Kind::release || action.kind == Kind::forget) {
            if (const auto held = open.extract(action.node)) {
                Incident& incident = log.incidents[held.mapped()];
                incident.end = std::max(incident.start, action.time);
            }
        }
    }
}

/// The index of the first series of the Xid watch that has `outcome`.
std::optional<std::uint32_t> xid_series(const Layout& layout, Outcome outcome) {
    const auto found = std::ranges::find_if(layout, [&](const auto& series) {
        return series->outcome == outcome && series->benchmark == xid_monitor;
    });
    if (found == layout.end()) return std::nullopt;
    return static_cast<std::uint32_t>(found - layout.begin());
}

/// From the first result that shows a fatal Xid to the next that looked and shows none.
void read_xids_of(Connection& connection, const std::string& node, Time until, IncidentLog& log) {
    const std::vector<Track> tracks = tracks_of(connection, node);
    std::vector<std::tuple<Time, std::int64_t, const Track*, std::optional<std::uint32_t>>> looks;
    for (const Track& track : tracks) {
        const Layout& all = *connection.catalog.layout(track.layout);
        if (!xid_series(all, Outcome::failed) && !xid_series(all, Outcome::ok)) continue;
        for (const SnapshotRow& row : last_rows(connection, track, Time{Duration{1}}, until)) {
            const Layout& layout = *connection.catalog.layout(row.layout);
            const auto fatal = xid_series(layout, Outcome::failed);
            if (fatal || xid_series(layout, Outcome::ok)) looks.emplace_back(row.time, row.id, &track, fatal);
        }
    }
    std::ranges::sort(looks);
    bool is_open = false;
    for (const auto& [time, id, track, fatal] : looks) {
        if (fatal && !is_open) {
            const std::string detail =
                read_snapshot(connection, *track, id, Steps::load).record(*fatal).detail;
            log.incidents.push_back({node, time, still_open, "xid", detail, Source::xid});
        } else if (!fatal && is_open) {
            log.incidents.back().end = time;
        }
        is_open = fatal.has_value();
    }
}

void read_xids(Connection& connection, Time until, IncidentLog& log) {
    std::set<std::string> nodes;
    if (Connection::integer(connection.query(
            "SELECT count(*) FROM series WHERE benchmark = 'gpu-xid' AND outcome = 'failed'")) == 0)
        return;
    for (const std::int64_t layout : all_ids(connection.query("SELECT DISTINCT layout FROM tracks"))) {
        if (!xid_series(*connection.catalog.layout(layout), Outcome::failed)) continue;
        SQLite::Statement& rows = connection.query("SELECT node FROM tracks WHERE layout = ?", layout);
        while (rows.executeStep()) nodes.insert(rows.getColumn(0).getString());
    }
    for (const std::string& node : nodes) read_xids_of(connection, node, until, log);
}

}  // namespace

AddedIncidents add_incidents(Store& store, const std::vector<Incident>& incidents,
                             const std::vector<std::string>& roster, std::optional<Time> since) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        AddedIncidents added;
        std::set<std::string> nodes(roster.begin(), roster.end());
        for (const bool open :
             {false, true}) {  // so that an end displaces only what earlier imports left open
            for (const Incident& incident : incidents) {
                if ((incident.end == still_open) != open) continue;
                add_incident(connection, incident, added);
                nodes.insert(incident.node);
            }
        }
        for (const std::string& node : nodes) {
            connection
                .query(
                    "INSERT INTO watched VALUES (?, CASE WHEN ? THEN ? END, ?) ON CONFLICT (node) DO UPDATE "
                    "SET "
                    "since = coalesce(min(since, excluded.since), since, excluded.since), "
                    "listed = max(listed, excluded.listed)",
                    node, since ? 1 : 0, micros(since.value_or(unknown_time)), roster.empty() ? 0 : 1)
                .exec();
        }
        transaction.commit();
        return added;
    });
}

void open_defect(Store& store, const Incident& defect) {
    guarded(store.path(), [&] {
        store.connection()
            .query(
                "INSERT OR IGNORE INTO incidents SELECT ?1, ?2, 1, ?3, ?4, NULL WHERE NOT EXISTS "
                "(SELECT 1 FROM incidents WHERE node = ?1 AND source = 1 AND ended IS NULL)",
                defect.node, micros(defect.start), defect.category, defect.detail)
            .exec();
    });
}

void close_defect(Store& store, const std::string& node, Time time) {
    guarded(store.path(), [&] {
        store.connection()
            .query(
                "UPDATE incidents SET ended = max(began, ?) WHERE node = ? AND source = 1 AND ended IS NULL",
                micros(time), node)
            .exec();
    });
}

IncidentLog load_incident_log(Store& store, Time until) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        Transaction reading(store, Transaction::Mode::read);
        IncidentLog log;
        read_stored(connection, until, log);
        read_roster(connection, until, log);
        read_measured_nodes(connection, until, log);
        read_holds(store, until, log);
        read_xids(connection, until, log);
        const Roster roster = load_roster(store, until, until);
        reading.commit();
        const auto is_retired = [&](const std::string& node) {
            return roster.service_of(node) == Service::retired;
        };
        std::erase_if(log.nodes, [&](const auto& node) { return is_retired(node.first); });
        std::erase_if(log.incidents, [&](const Incident& one) { return is_retired(one.node); });
        for (Incident& incident : log.incidents) {
            if (incident.end > until) incident.end = still_open;
        }
        std::ranges::stable_sort(log.incidents, {}, &Incident::start);
        return log;
    });
}

std::int64_t add_risk_fit(Store& store, const RiskFit& fit, Time now) {
    return guarded(store.path(), [&] {
        store.connection()
            .query("INSERT INTO risk_fits VALUES (NULL, ?, ?, ?)", micros(now), micros(fit.until),
                   to_json(fit))
            .exec();
        return store.connection().database.getLastInsertRowid();
    });
}

std::optional<StoredRiskFit> risk_fit_as_of(Store& store, Time at) {
    return guarded(store.path(), [&]() -> std::optional<StoredRiskFit> {
        SQLite::Statement& row = store.connection().query(
            "SELECT version, json FROM risk_fits WHERE until <= ? ORDER BY version DESC LIMIT 1", micros(at));
        if (!row.executeStep()) return std::nullopt;
        const std::int64_t version = row.getColumn(0).getInt64();
        const std::string json = row.getColumn(1).getString();
        row.reset();
        return StoredRiskFit{version, parse_risk_fit(json)};
    });
}

}  // namespace fleetvet::history
