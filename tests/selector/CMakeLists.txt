fleetvet_test(risk SOURCES offenders/offenders_test.cpp risk/risk_test.cpp survival/survival_test.cpp
  LIBRARIES fleetvet_formats fleetvet_selector fleetvet_synthetic_incidents)
fleetvet_test(preflight_plan SOURCES plan/preflight_test.cpp LIBRARIES fleetvet_selector)
fleetvet_test(selector SOURCES plan/plan_test.cpp scan/schedule_test.cpp simulation/simulator_test.cpp
  LIBRARIES fleetvet_demo fleetvet_formats fleetvet_selector)
