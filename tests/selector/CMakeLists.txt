fleetvet_test(risk SOURCES risk_test.cpp survival_test.cpp
  LIBRARIES fleetvet_formats fleetvet_selector fleetvet_synthetic_incidents)
fleetvet_test(selector SOURCES plan_test.cpp simulator_test.cpp LIBRARIES fleetvet_formats fleetvet_selector)
