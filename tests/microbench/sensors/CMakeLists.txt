fleetvet_test(sensors SOURCES sensors_test.cpp LIBRARIES fleetvet_agent fleetvet_sensors)
fleetvet_test(servers LABEL e2e SOURCES fleet_test.cpp ../../e2e/site.cpp
  LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-nvml)
