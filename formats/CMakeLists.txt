pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

fleetvet_library(formats
  SOURCES
    ansible_inventory.cpp
    coverage_prior.cpp
    csv.cpp
    csv_export.cpp
    floors.cpp
    import_options.cpp
    incident_events.cpp
    incident_reader.cpp
    incident_table.cpp
    job_trace.cpp
    json_objects.cpp
    number_style.cpp
    readers.cpp
    records_reader.cpp
    scenario.cpp
    superbench_names.cpp
    superbench_reader.cpp
    table_layout.cpp
    table_reader.cpp
    text_file.cpp
    time_column.cpp
    topology_csv.cpp
  PUBLIC fleetvet_core fleetvet_platform
  PRIVATE simdjson::simdjson PkgConfig::xxhash)
