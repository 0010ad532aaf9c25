fleetvet_library(demo
  SOURCES fleet.cpp nights.cpp synthetic_fabric.cpp synthetic_incidents.cpp synthetic_node.cpp
  PUBLIC fleetvet_core
  PRIVATE fleetvet_fleet)
