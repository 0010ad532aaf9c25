fleetvet_library(synthetic SOURCES fleet.cpp PUBLIC fleetvet_validator PRIVATE fleetvet_demo)
fleetvet_library(synthetic_incidents SOURCES incidents.cpp PUBLIC fleetvet_demo)
