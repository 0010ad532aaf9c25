fleetvet_test(validator
  SOURCES outcomes_test.cpp past_test.cpp peers_test.cpp properties_test.cpp staged_fleet.cpp
  LIBRARIES fleetvet_synthetic rapidcheck)
fleetvet_test(contrast SOURCES contrast_test.cpp shifts_test.cpp LIBRARIES fleetvet_validator)
