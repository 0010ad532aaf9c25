fleetvet_library(sensors
  SOURCES clock.cpp hwmon.cpp ipmi.cpp memory.cpp mount_health.cpp nvme.cpp pcie.cpp processors.cpp source.cpp sources.cpp
  PUBLIC fleetvet_worker
  PRIVATE nlohmann_json::nlohmann_json)

fleetvet_worker(sensors SOURCES main.cpp LIBRARIES fleetvet_sensors)
