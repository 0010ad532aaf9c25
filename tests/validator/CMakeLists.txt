fleetvet_test(validator
  SOURCES attribute/node_faults_test.cpp attribute/shared_storage_test.cpp detect/day_one_test.cpp detect/health_test.cpp
    detect/outcomes_test.cpp evidence/evidence_test.cpp detect/past_test.cpp detect/peers_test.cpp properties_test.cpp staged_fleet.cpp
    digests/digest_vote_test.cpp detect/pooling_test.cpp detect/sensitivity_test.cpp hard_fleets_test.cpp waves_test.cpp
  LIBRARIES fleetvet_formats fleetvet_synthetic rapidcheck)
# Too slow for the sanitizers.
fleetvet_test(accuracy LABEL e2e SOURCES accuracy_test.cpp LIBRARIES fleetvet_synthetic)
fleetvet_test(drift SOURCES drift/drift_test.cpp staged_fleet.cpp LIBRARIES fleetvet_synthetic)
fleetvet_test(comparison SOURCES analysis/comparison_test.cpp analysis/controls_test.cpp LIBRARIES fleetvet_validator)
fleetvet_test(localize SOURCES network/localize_test.cpp LIBRARIES fleetvet_formats fleetvet_demo fleetvet_fleet)
fleetvet_test(triage SOURCES triage/job_evidence_test.cpp triage/stragglers_test.cpp ../formats/timings/timings_test.cpp
  LIBRARIES fleetvet_formats fleetvet_synthetic_job fleetvet_validator)
