find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

fleetvet_library(history
  SOURCES
    catalog.cpp
    criteria_versions.cpp
    earlier_runs.cpp
    holds.cpp
    incidents.cpp
    integrity.cpp
    latest_runs.cpp
    nights.cpp
    plans.cpp
    pruning.cpp
    result_reader.cpp
    result_sweep.cpp
    result_writer.cpp
    scan_pruning.cpp
    scans.cpp
    schema.cpp
    selection.cpp
    store.cpp
    yields.cpp
  PUBLIC fleetvet_core
  PRIVATE SQLiteCpp SQLite::SQLite3 nlohmann_json::nlohmann_json PkgConfig::xxhash)
