fleetvet_test(sensors SOURCES sensors_test.cpp LIBRARIES fleetvet_agent fleetvet_sensors)
fleetvet_test(servers LABEL e2e SOURCES fleet_test.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-nvml)
