#include "history/sqlite/schema.hpp"

#include <array>

#include "core/base/error.hpp"
#include "history/sqlite/connection.hpp"
#include "history/sqlite/journal.hpp"
#include "history/sqlite/tracks.hpp"

namespace fleetvet::history {
namespace {

constexpr int application_id = 0x46564554;  // "FVET"

constexpr std::array steps_so_far{R"sql(
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    benchmark TEXT NOT NULL, metric TEXT NOT NULL, device TEXT NOT NULL, peer TEXT NOT NULL,
    members TEXT NOT NULL, unit TEXT NOT NULL, better TEXT NOT NULL, outcome TEXT NOT NULL,
    model TEXT NOT NULL, required INTEGER NOT NULL,
    UNIQUE (benchmark, metric, device, peer, members, unit, better, outcome, model, required));
CREATE TABLE layouts (id INTEGER PRIMARY KEY, series BLOB NOT NULL UNIQUE);
CREATE TABLE dictionaries (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL, cohort TEXT NOT NULL,
    layout INTEGER NOT NULL REFERENCES layouts, parts INTEGER NOT NULL REFERENCES dictionaries,
    UNIQUE (node, cohort, layout, parts));
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY,
    track INTEGER NOT NULL REFERENCES tracks, time INTEGER NOT NULL, run TEXT NOT NULL,
    versions INTEGER NOT NULL REFERENCES dictionaries,
    remarks TEXT, medians BLOB NOT NULL, step_ends BLOB, steps BLOB, digest INTEGER);
CREATE INDEX snapshots_by_track ON snapshots (track, time, id, versions);
CREATE TABLE imports (digest TEXT PRIMARY KEY, name TEXT NOT NULL, time INTEGER NOT NULL);
CREATE TABLE criteria (
    version INTEGER PRIMARY KEY, time INTEGER NOT NULL, metrics INTEGER NOT NULL,
    pinned INTEGER NOT NULL DEFAULT 0, json TEXT NOT NULL);
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (lower(hex(randomblob(6))));
CREATE TABLE nights (id INTEGER PRIMARY KEY, signature TEXT NOT NULL, started INTEGER NOT NULL, finished INTEGER NOT NULL);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY, night INTEGER NOT NULL REFERENCES nights, node TEXT NOT NULL, purpose INTEGER NOT NULL,
    benchmarks TEXT NOT NULL, measured TEXT NOT NULL, state INTEGER NOT NULL, detail TEXT NOT NULL);
CREATE INDEX tasks_by_night ON tasks (night);
CREATE INDEX tasks_by_node ON tasks (node);
CREATE TABLE verdicts (
    night INTEGER NOT NULL REFERENCES nights, node TEXT NOT NULL, verdict TEXT NOT NULL, reason TEXT NOT NULL,
    criteria INTEGER NOT NULL, PRIMARY KEY (night, node)) WITHOUT ROWID;
CREATE TABLE holds (node TEXT PRIMARY KEY, engine TEXT NOT NULL, since INTEGER NOT NULL, reason TEXT NOT NULL);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY, time INTEGER NOT NULL, node TEXT NOT NULL, action TEXT NOT NULL,
    engine TEXT NOT NULL, reason TEXT NOT NULL, evidence TEXT NOT NULL);
CREATE TABLE benchmark_runs (
    night INTEGER NOT NULL REFERENCES nights, benchmark TEXT NOT NULL, suite TEXT NOT NULL,
    runs INTEGER NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (night, benchmark)) WITHOUT ROWID;
CREATE TABLE found_defects (
    node TEXT NOT NULL, night INTEGER NOT NULL REFERENCES nights, time INTEGER NOT NULL,
    found_by TEXT NOT NULL, ran TEXT NOT NULL, message TEXT NOT NULL, PRIMARY KEY (node, night)) WITHOUT ROWID;
CREATE TABLE plan (
    night INTEGER PRIMARY KEY, time INTEGER NOT NULL, budget INTEGER NOT NULL, cost INTEGER NOT NULL,
    full_cost INTEGER NOT NULL);
CREATE TABLE plan_nodes (
    node TEXT NOT NULL, probability REAL NOT NULL, benchmarks TEXT NOT NULL, whole INTEGER NOT NULL,
    cost INTEGER NOT NULL, why INTEGER NOT NULL, reason TEXT NOT NULL, last_measured INTEGER NOT NULL,
    next_due INTEGER NOT NULL);
CREATE TABLE simulation (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE incidents (
    node TEXT NOT NULL, began INTEGER NOT NULL, source INTEGER NOT NULL, category TEXT NOT NULL,
    detail TEXT NOT NULL, ended INTEGER, PRIMARY KEY (node, began, source, category, detail)) WITHOUT ROWID;
CREATE TABLE watched (node TEXT PRIMARY KEY, since INTEGER, listed INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE risk_fits (
    version INTEGER PRIMARY KEY, time INTEGER NOT NULL, until INTEGER NOT NULL, json TEXT NOT NULL);
CREATE TABLE scans (
    id INTEGER PRIMARY KEY, benchmark TEXT NOT NULL, mode TEXT NOT NULL, time INTEGER NOT NULL,
    complete INTEGER NOT NULL, oversubscription REAL NOT NULL);
CREATE TABLE scan_hosts (
    scan INTEGER NOT NULL REFERENCES scans, place INTEGER NOT NULL, node TEXT NOT NULL, cohort TEXT NOT NULL,
    path TEXT NOT NULL, trouble TEXT NOT NULL, detail TEXT NOT NULL, measured INTEGER NOT NULL,
    PRIMARY KEY (scan, place)) WITHOUT ROWID;
CREATE TABLE last_scans (
    benchmark TEXT NOT NULL, node TEXT NOT NULL, listed INTEGER NOT NULL, measured INTEGER NOT NULL,
    PRIMARY KEY (benchmark, node)) WITHOUT ROWID;
CREATE TABLE scan_lanes (
    scan INTEGER NOT NULL REFERENCES scans, place INTEGER NOT NULL, metric TEXT NOT NULL, device TEXT NOT NULL,
    unit TEXT NOT NULL, better TEXT NOT NULL, outcome TEXT NOT NULL, PRIMARY KEY (scan, place)) WITHOUT ROWID;
CREATE TABLE probes (
    scan INTEGER NOT NULL REFERENCES scans, place INTEGER NOT NULL, purpose INTEGER NOT NULL,
    round INTEGER NOT NULL, detail TEXT NOT NULL, time INTEGER NOT NULL, members BLOB NOT NULL, readings BLOB,
    PRIMARY KEY (scan, place)) WITHOUT ROWID;
)sql",
                                  R"sql(
ALTER TABLE tracks RENAME TO old_tracks;
ALTER TABLE snapshots RENAME TO old_snapshots;
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL, cohort TEXT NOT NULL,
    layout INTEGER NOT NULL REFERENCES layouts, parts INTEGER NOT NULL REFERENCES dictionaries);
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY,
    track INTEGER NOT NULL REFERENCES tracks, time INTEGER NOT NULL, run TEXT NOT NULL,
    versions INTEGER NOT NULL REFERENCES dictionaries,
    layout INTEGER NOT NULL REFERENCES layouts, parts INTEGER NOT NULL REFERENCES dictionaries,
    has_steps INTEGER NOT NULL, digest INTEGER, remarks TEXT, medians BLOB NOT NULL);
CREATE TABLE steps (
    snapshot INTEGER PRIMARY KEY REFERENCES snapshots, time INTEGER NOT NULL, digest INTEGER,
    step_ends BLOB NOT NULL, steps BLOB);
INSERT INTO tracks SELECT id, node, cohort, layout, parts FROM old_tracks;
INSERT INTO snapshots
    SELECT old.id, track, time, run, versions, layout, parts, step_ends IS NOT NULL,
           iif(step_ends IS NULL, digest, NULL), remarks, medians
    FROM old_snapshots AS old LEFT JOIN old_tracks ON track = old_tracks.id;
INSERT INTO steps SELECT id, time, digest, step_ends, steps FROM old_snapshots WHERE step_ends IS NOT NULL;
DROP TABLE old_snapshots;
DROP TABLE old_tracks;
CREATE INDEX tracks_by_node ON tracks (node, cohort, layout, parts);
CREATE INDEX snapshots_by_track ON snapshots (track, time, id, versions, layout);
CREATE INDEX steps_by_time ON steps (time);
ALTER TABLE identity ADD wal INTEGER NOT NULL DEFAULT 1;
CREATE TABLE partners (
    name TEXT NOT NULL, benchmark TEXT NOT NULL, time INTEGER NOT NULL,
    snapshot INTEGER NOT NULL REFERENCES snapshots, PRIMARY KEY (name, benchmark, time, snapshot)) WITHOUT ROWID;
CREATE TABLE findings (
    night INTEGER NOT NULL REFERENCES nights, node TEXT NOT NULL, severity TEXT NOT NULL, symptom TEXT NOT NULL,
    against TEXT NOT NULL, benchmark TEXT NOT NULL, metric TEXT NOT NULL, device TEXT NOT NULL,
    device_id TEXT NOT NULL, peer TEXT NOT NULL, unit TEXT NOT NULL, outcome TEXT NOT NULL, fault TEXT NOT NULL,
    action TEXT NOT NULL, time INTEGER NOT NULL, confirmed INTEGER NOT NULL, message TEXT NOT NULL,
    observed REAL, expected REAL, deviation REAL);
CREATE INDEX findings_by_night ON findings (night, node);
CREATE TABLE fleet_findings (
    night INTEGER NOT NULL REFERENCES nights, kind TEXT NOT NULL, severity TEXT NOT NULL, cohort TEXT NOT NULL,
    benchmark TEXT NOT NULL, metric TEXT NOT NULL, part TEXT NOT NULL, nodes TEXT NOT NULL, message TEXT NOT NULL,
    deviation REAL);
)sql",
                                  R"sql(
ALTER TABLE tracks ADD misdated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds ADD causes TEXT NOT NULL DEFAULT '';
ALTER TABLE nights ADD suite_version INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nights ADD node_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nights ADD is_retest INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nights ADD revision TEXT NOT NULL DEFAULT '';
CREATE TABLE suites (id INTEGER PRIMARY KEY, name TEXT NOT NULL, benchmarks TEXT NOT NULL, UNIQUE (name, benchmarks));
CREATE TABLE node_suites (
    node TEXT NOT NULL, suite INTEGER NOT NULL REFERENCES suites, first_night INTEGER NOT NULL,
    last_night INTEGER NOT NULL, PRIMARY KEY (node, first_night)) WITHOUT ROWID;
CREATE TABLE intents (
    node TEXT PRIMARY KEY, action TEXT NOT NULL, reason TEXT NOT NULL, evidence TEXT NOT NULL, engine TEXT NOT NULL,
    time INTEGER NOT NULL, causes TEXT NOT NULL);
CREATE TABLE roster (
    id INTEGER PRIMARY KEY, node TEXT NOT NULL, kind TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL,
    ended INTEGER, reason TEXT NOT NULL, benchmark TEXT NOT NULL, device TEXT NOT NULL, down_to REAL NOT NULL);
CREATE TEMP VIEW ran AS
    SELECT night, min(suite) AS name, json_group_object(benchmark, json('{}')) AS benchmarks
    FROM benchmark_runs GROUP BY night;
INSERT OR IGNORE INTO suites SELECT NULL, name, benchmarks FROM ran;
UPDATE nights SET
    suite_version = coalesce((SELECT suites.id FROM ran JOIN suites USING (name, benchmarks) WHERE night = nights.id), 0),
    node_count = (SELECT count(DISTINCT node) FROM tasks WHERE night = nights.id);
DROP VIEW ran;
)sql",
                                  R"sql(
CREATE TABLE fabric_links (
    guid INTEGER NOT NULL, port INTEGER NOT NULL, first_seen INTEGER NOT NULL, last_seen INTEGER NOT NULL,
    json TEXT NOT NULL, PRIMARY KEY (guid, port, first_seen)) WITHOUT ROWID;
CREATE TABLE fabric_errors (time INTEGER PRIMARY KEY, json TEXT NOT NULL);
)sql",
                                  R"sql(
ALTER TABLE nights ADD acceptance INTEGER NOT NULL DEFAULT 0;
CREATE TABLE acceptances (
    id INTEGER PRIMARY KEY, signature TEXT NOT NULL, spec TEXT NOT NULL, started INTEGER NOT NULL,
    last_active INTEGER NOT NULL, finished INTEGER NOT NULL, elapsed INTEGER NOT NULL,
    snapshot_before INTEGER NOT NULL, snapshot_read INTEGER NOT NULL);
CREATE TABLE acceptance_nodes (
    node TEXT NOT NULL, acceptance INTEGER NOT NULL REFERENCES acceptances, is_new INTEGER NOT NULL,
    load INTEGER NOT NULL, scans INTEGER NOT NULL, boot TEXT NOT NULL, reboots INTEGER NOT NULL,
    PRIMARY KEY (node, acceptance)) WITHOUT ROWID;
CREATE TABLE news_marks (action INTEGER NOT NULL, night INTEGER NOT NULL, failed_night INTEGER NOT NULL);
INSERT INTO news_marks
    SELECT (SELECT coalesce(max(id), 0) FROM audit), coalesce(max(iif(finished > 0, id, 0)), 0), coalesce(max(id), 0)
    FROM nights;
CREATE TABLE standing_faults (
    kind TEXT NOT NULL, node TEXT NOT NULL, subject TEXT NOT NULL, first_name TEXT NOT NULL, severity INTEGER NOT NULL,
    signs TEXT NOT NULL, message TEXT NOT NULL, action TEXT NOT NULL, since INTEGER NOT NULL, sent INTEGER NOT NULL);
INSERT INTO standing_faults SELECT 'hold', node, '', node, 2, '', reason, '', since, 0 FROM holds;
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, receiver TEXT NOT NULL, time INTEGER NOT NULL, title TEXT NOT NULL,
    attempts INTEGER NOT NULL, error TEXT NOT NULL, set_aside INTEGER NOT NULL, body TEXT NOT NULL, alerts TEXT NOT NULL);
CREATE TABLE repairs (
    id INTEGER PRIMARY KEY, node TEXT NOT NULL, action TEXT NOT NULL, is_ticket INTEGER NOT NULL,
    state TEXT NOT NULL, cause TEXT NOT NULL, detail TEXT NOT NULL, targets TEXT NOT NULL, boot TEXT NOT NULL,
    evidence INTEGER NOT NULL, began INTEGER NOT NULL, deadline INTEGER NOT NULL, is_of_hold INTEGER NOT NULL);
)sql",
                                  R"sql(
CREATE TABLE telemetry (
    node TEXT NOT NULL, source TEXT NOT NULL, device TEXT NOT NULL, day INTEGER NOT NULL, samples BLOB NOT NULL,
    UNIQUE (node, source, device, day));
)sql",
                                  R"sql(
CREATE TABLE jobs (
    ended INTEGER NOT NULL, id TEXT NOT NULL, nodes TEXT NOT NULL, began INTEGER NOT NULL, outcome INTEGER NOT NULL,
    user TEXT NOT NULL, queue TEXT NOT NULL, failed_node TEXT NOT NULL, PRIMARY KEY (ended, id, nodes)) WITHOUT ROWID;
)sql"};

/// Before it, every layout had a track of its own.
constexpr std::size_t version_of_merged_tracks = 2;

/// Throws for a file that is not ours to change.
std::size_t checked_version(Connection& connection, std::size_t newest) {
    SQLite::Statement header(connection.database,
                             "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master), "
                             "page_size "
                             "FROM pragma_user_version, pragma_application_id, pragma_page_size");
    header.executeStep();
    const auto version = static_cast<std::size_t>(header.getColumn(0).getUInt());
    const bool blank = version == 0 && header.getColumn(1).getInt() == 0 && header.getColumn(2).getInt() == 0;
    if (!blank && header.getColumn(1).getInt() != application_id) {
        throw Error("{} is another program's database and was left as it is; give --db another path",
                    connection.path.string());
    }
    if (version > newest) {
        throw Error(
            "the store {} has schema version {}, which is newer than this fleetvet's {}; it was "
            "left as it is, so upgrade fleetvet to use it",
            connection.path.string(), version, newest);
    }
    // SQLite reads the missing end of a last page as zeros, unless its log has that page. While `header` is
    // open, no other writer is half way.
    std::error_code failure;
    const std::uintmax_t size_bytes = std::filesystem::file_size(connection.path, failure);
    if (!failure && size_bytes % header.getColumn(3).getUInt() != 0 && !has_logged_pages(connection.path))
        connection.fail_damaged("it is cut short");
    return version;
}

}  // namespace

std::span<const char* const> schema_steps() {
    return steps_so_far;
}

std::size_t schema_version(Connection& connection) {
    return checked_version(connection, steps_so_far.size());
}

void migrate(Store& store, std::span<const char* const> steps) {
    Connection& connection = store.connection();
    guarded(connection.path, [&] {
        if (checked_version(connection, steps.size()) == steps.size()) return;
        connection.database.exec("PRAGMA page_size = 16384");  // has an effect only on a blank file
        Transaction transaction(store, Transaction::Mode::write);
        // Another process may have been here first.
        const std::size_t version = checked_version(connection, steps.size());
        for (const char* step : steps.subspan(version)) connection.database.exec(step);
        if (version < version_of_merged_tracks && steps.size() >= version_of_merged_tracks)
            rebuild_tracks(connection);
        connection.database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                             application_id, steps.size()));
        transaction.commit();
    });
}

}  // namespace fleetvet::history
