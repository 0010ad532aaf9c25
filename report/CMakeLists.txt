add_subdirectory(html/page)

fleetvet_library(report
  SOURCES
    html/case_page.cpp
    html/certificate.cpp
    html/document.cpp
    html/forecast_json.cpp
    html/heat_map.cpp
    html/html.cpp
    html/network_json.cpp
    html/node_details.cpp
    html/page_json.cpp
    html/states_json.cpp
    html/telemetry_json.cpp
    json.cpp
    prometheus.cpp
    text/acceptance_text.cpp
    text/comparison_text.cpp
    text/criteria_text.cpp
    text/history_text.cpp
    text/part_text.cpp
    text/planning/offenders_text.cpp
    text/planning/plan_text.cpp
    text/planning/risk_text.cpp
    text/planning/simulation_text.cpp
    text/planning/statistics_text.cpp
    text/quarantine_text.cpp
    text/repair_text.cpp
    text/terminal.cpp
    text/triage_text.cpp
    text/verdict_text.cpp
  PUBLIC fleetvet_selector fleetvet_validator
  PRIVATE fleetvet_page nlohmann_json::nlohmann_json)
