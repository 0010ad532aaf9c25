fleetvet_test(run LABEL e2e SOURCES run_test.cpp DEPENDS fleetvet fleetvet-host fleetvet-nvml)
fleetvet_test(import LABEL e2e SOURCES import_test.cpp LIBRARIES fleetvet_formats DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(judge LABEL e2e SOURCES judge_test.cpp LIBRARIES fleetvet_synthetic nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(nightly LABEL e2e SOURCES accept_test.cpp check_test.cpp digest_test.cpp nightly_test.cpp node_test.cpp holds_test.cpp
  notify_test.cpp repair_test.cpp site.cpp
  LIBRARIES fleetvet_history nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-host fleetvet-nvml standin_nvml)
fleetvet_test(dark_ports LABEL e2e SOURCES dark_ports_test.cpp site.cpp
  LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-network)
fleetvet_test(watch LABEL e2e SOURCES watch_test.cpp site.cpp
  LIBRARIES fleetvet_fleet nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-network fleetvet-nvml standin_nvml)
fleetvet_test(triage_command LABEL e2e SOURCES triage_test.cpp site.cpp
  LIBRARIES fleetvet_synthetic_job nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-network fleetvet-nvml standin_nvml)
fleetvet_test(drift_command LABEL e2e SOURCES drift_test.cpp site.cpp
  LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-network fleetvet-nvml standin_nvml)
fleetvet_test(risk_command LABEL e2e SOURCES risk_test.cpp
  LIBRARIES fleetvet_synthetic_incidents nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(analysis LABEL e2e SOURCES analysis_test.cpp compare_test.cpp export_test.cpp parts_test.cpp site.cpp
  LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(durability LABEL e2e SOURCES damage_test.cpp kill_test.cpp site.cpp stocked_site.cpp
  LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(plan LABEL e2e SOURCES plan_test.cpp site.cpp LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(telemetry_command LABEL e2e SOURCES telemetry_test.cpp site.cpp LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(preflight_command LABEL e2e SOURCES preflight_test.cpp site.cpp LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(limits LABEL e2e SOURCES limits_test.cpp DEPENDS fleetvet)
fleetvet_test(released LABEL e2e SOURCES released_test.cpp LIBRARIES fleetvet_agent nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(scan_command LABEL e2e SOURCES scan_test.cpp site.cpp LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS fleetvet fleetvet-network)
fleetvet_test(amd_site LABEL e2e SOURCES amd_test.cpp site.cpp LIBRARIES nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(command_line LABEL e2e SOURCES command_line_test.cpp site.cpp
  LIBRARIES fleetvet_agent nlohmann_json::nlohmann_json DEPENDS fleetvet fleetvet-nvml)
