fleetvet_test(fleet SOURCES acceptance/acceptance_test.cpp acceptance/replayed_delivery.cpp
  admission/admission_test.cpp controller/night_judge_test.cpp repair/repair_plan_test.cpp
  nightly/planning_test.cpp notify/news_test.cpp dispatch/transport_test.cpp launchers/slurm_test.cpp
  LIBRARIES fleetvet_fleet fleetvet_formats fleetvet_report nlohmann_json::nlohmann_json)
fleetvet_test(kubernetes SOURCES launchers/kubernetes_test.cpp launchers/own_cordon_test.cpp
  LIBRARIES fleetvet_fleet nlohmann_json::nlohmann_json)
fleetvet_test(risk_store SOURCES analysis/risk_test.cpp LIBRARIES fleetvet_fleet fleetvet_synthetic_incidents)
