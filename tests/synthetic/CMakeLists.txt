fleetvet_library(synthetic SOURCES fleet.cpp PUBLIC fleetvet_validator)
fleetvet_library(synthetic_incidents SOURCES incidents.cpp PUBLIC fleetvet_core)
