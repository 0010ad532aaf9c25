fleetvet_library(synthetic SOURCES detection_score.cpp fleet.cpp realistic_fleet.cpp PUBLIC fleetvet_validator PRIVATE fleetvet_demo)
fleetvet_library(synthetic_job SOURCES job.cpp PUBLIC fleetvet_core)
fleetvet_library(synthetic_incidents SOURCES incidents.cpp jobs.cpp PUBLIC fleetvet_demo)
