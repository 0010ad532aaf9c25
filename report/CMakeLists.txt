fleetvet_library(report
  SOURCES
    criteria_text.cpp
    json.cpp
    prometheus.cpp
    quarantine_text.cpp
    risk_text.cpp
    terminal.cpp
    verdict_text.cpp
  PUBLIC fleetvet_selector fleetvet_validator
  PRIVATE nlohmann_json::nlohmann_json)
