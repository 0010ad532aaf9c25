find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

fleetvet_library(history
  SOURCES
    export/plain_tables.cpp
    ledger/acceptances.cpp
    ledger/criteria_versions.cpp
    ledger/earlier_runs.cpp
    ledger/findings.cpp
    ledger/holds.cpp
    ledger/incidents.cpp
    ledger/nights.cpp
    ledger/repairs.cpp
    ledger/roster.cpp
    ledger/suites.cpp
    maintenance/integrity.cpp
    maintenance/pruning.cpp
    maintenance/retention.cpp
    maintenance/scan_pruning.cpp
    maintenance/telemetry_pruning.cpp
    notify/announced.cpp
    notify/outbox.cpp
    planning/jobs.cpp
    planning/plans.cpp
    planning/yields.cpp
    results/fabric.cpp
    results/latest_runs.cpp
    results/parts.cpp
    results/result_reader.cpp
    results/result_sweep.cpp
    results/result_writer.cpp
    results/scans.cpp
    results/selection.cpp
    results/telemetry.cpp
    sqlite/catalog.cpp
    sqlite/journal.cpp
    sqlite/schema.cpp
    sqlite/store.cpp
    sqlite/track_rows.cpp
    sqlite/tracks.cpp
  PUBLIC fleetvet_core
  PRIVATE fleetvet_platform SQLiteCpp SQLite::SQLite3 nlohmann_json::nlohmann_json simdjson::simdjson PkgConfig::xxhash)
