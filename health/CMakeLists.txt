fleetvet_library(health
  SOURCES
    amdgpu_log.cpp
    gpu_limits.cpp
    gpu_status.cpp
    kernel_log.cpp
    node_health.cpp
    readings.cpp
    telemetry/error_records.cpp
    telemetry/failure_records.cpp
    telemetry/load_records.cpp
    telemetry/reduction.cpp
    telemetry/signals.cpp
    telemetry/thinning.cpp
    telemetry/window.cpp
    xid_log.cpp
    xid_records.cpp
    xid_table.cpp
  PUBLIC fleetvet_core fleetvet_platform
  PRIVATE nlohmann_json::nlohmann_json)
