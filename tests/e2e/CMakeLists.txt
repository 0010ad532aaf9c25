fleetvet_library(test_site SOURCES site.cpp PUBLIC fleetvet_test_support nlohmann_json::nlohmann_json)
target_compile_options(fleetvet_test_site PRIVATE -O0)

fleetvet_test(run LABEL e2e SOURCES node/run_test.cpp DEPENDS fleetvet fleetvet-host fleetvet-nvml)
fleetvet_test(import LABEL e2e SOURCES results/import_test.cpp LIBRARIES fleetvet_formats DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(judge LABEL e2e SOURCES results/judge_test.cpp LIBRARIES fleetvet_synthetic nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(nightly LABEL e2e SOURCES fleet/accept_test.cpp node/check_test.cpp fleet/digest_test.cpp fleet/nightly_test.cpp fleet/node_test.cpp fleet/holds_test.cpp
  fleet/notify_test.cpp fleet/repair_test.cpp
  LIBRARIES fleetvet_test_site fleetvet_history DEPENDS fleetvet fleetvet-host fleetvet-nvml standin_nvml)
fleetvet_test(dark_ports LABEL e2e SOURCES fleet/dark_ports_test.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-network)
fleetvet_test(watch LABEL e2e SOURCES node/watch_test.cpp
  LIBRARIES fleetvet_test_site fleetvet_fleet DEPENDS fleetvet fleetvet-network fleetvet-nvml standin_nvml)
fleetvet_test(triage_command LABEL e2e SOURCES fleet/triage_test.cpp
  LIBRARIES fleetvet_test_site fleetvet_synthetic_job DEPENDS fleetvet fleetvet-network fleetvet-nvml standin_nvml)
fleetvet_test(drift_command LABEL e2e SOURCES fleet/drift_test.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-network fleetvet-nvml standin_nvml)
fleetvet_test(risk_command LABEL e2e SOURCES results/risk_test.cpp
  LIBRARIES fleetvet_synthetic_incidents nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(analysis LABEL e2e SOURCES results/analysis_test.cpp results/compare_test.cpp results/export_test.cpp results/parts_test.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(durability LABEL e2e SOURCES durability/damage_test.cpp durability/kill_test.cpp stocked_site.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(plan LABEL e2e SOURCES fleet/plan_test.cpp LIBRARIES fleetvet_test_site DEPENDS fleetvet)
fleetvet_test(telemetry_command LABEL e2e SOURCES results/telemetry_test.cpp LIBRARIES fleetvet_test_site
  DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(preflight_command LABEL e2e SOURCES fleet/preflight_test.cpp LIBRARIES fleetvet_test_site
  DEPENDS fleetvet fleetvet-nvml)
fleetvet_test(limits LABEL e2e SOURCES durability/limits_test.cpp DEPENDS fleetvet)
fleetvet_test(released LABEL e2e SOURCES durability/released_test.cpp LIBRARIES fleetvet_agent nlohmann_json::nlohmann_json DEPENDS fleetvet)
fleetvet_test(scan_command LABEL e2e SOURCES fleet/scan_test.cpp LIBRARIES fleetvet_test_site
  DEPENDS fleetvet fleetvet-network)
fleetvet_test(amd_site LABEL e2e SOURCES fleet/amd_test.cpp LIBRARIES fleetvet_test_site DEPENDS fleetvet)
fleetvet_test(command_line LABEL e2e SOURCES command_line_test.cpp
  LIBRARIES fleetvet_test_site fleetvet_agent DEPENDS fleetvet fleetvet-nvml)
