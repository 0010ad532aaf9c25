fleetvet_library(health
  SOURCES
    gpu_limits.cpp
    gpu_status.cpp
    kernel_log.cpp
    readings.cpp
    xid_records.cpp
    xid_table.cpp
  PUBLIC fleetvet_core fleetvet_platform
  PRIVATE nlohmann_json::nlohmann_json)
