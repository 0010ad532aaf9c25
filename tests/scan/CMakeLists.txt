fleetvet_test(scan
  SOURCES blame_test.cpp schedule_test.cpp topology_test.cpp
  LIBRARIES fleetvet_formats fleetvet_demo fleetvet_fleet)
fleetvet_test(scan_command LABEL e2e SOURCES command_test.cpp ../e2e/site.cpp
  LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-network)
