fleetvet_test(report SOURCES html/html_test.cpp prometheus_test.cpp text_test.cpp
  LIBRARIES fleetvet_history fleetvet_report fleetvet_synthetic nlohmann_json::nlohmann_json)
fleetvet_test(report_command LABEL e2e SOURCES command_test.cpp LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet)
