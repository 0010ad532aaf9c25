fleetvet_test(fleet SOURCES admission/admission_test.cpp controller/night_judge_test.cpp
  nightly/planning_test.cpp dispatch/transport_test.cpp launchers/slurm_test.cpp repair/repair_plan_test.cpp
  LIBRARIES fleetvet_fleet fleetvet_formats)
fleetvet_test(kubernetes SOURCES launchers/kubernetes_test.cpp LIBRARIES fleetvet_fleet nlohmann_json::nlohmann_json)
fleetvet_test(risk_store SOURCES analysis/risk_test.cpp LIBRARIES fleetvet_fleet fleetvet_synthetic_incidents)
