add_subdirectory(page)

fleetvet_library(report
  SOURCES
    comparison_text.cpp
    criteria_text.cpp
    history_text.cpp
    html.cpp
    json.cpp
    network_json.cpp
    node_details.cpp
    outlook_json.cpp
    page_json.cpp
    plan_text.cpp
    prometheus.cpp
    quarantine_text.cpp
    risk_text.cpp
    simulation_text.cpp
    standings.cpp
    statistics_text.cpp
    terminal.cpp
    verdict_text.cpp
  PUBLIC fleetvet_selector fleetvet_validator
  PRIVATE fleetvet_page nlohmann_json::nlohmann_json)
