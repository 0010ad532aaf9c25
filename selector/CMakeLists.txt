find_package(Eigen3 REQUIRED NO_MODULE)

fleetvet_library(selector
  SOURCES
    offenders/job_baseline.cpp
    offenders/job_trials.cpp
    offenders/node_evidence.cpp
    offenders/offenders.cpp
    plan/coverage.cpp
    plan/job_plan.cpp
    plan/night_plan.cpp
    plan/node_pick.cpp
    plan/node_state.cpp
    plan/set_cover.cpp
    plan/timed_plan.cpp
    risk/backtest.cpp
    risk/blend_weights.cpp
    risk/covariates.cpp
    risk/event_history.cpp
    risk/forecasts.cpp
    risk/health_signals.cpp
    risk/model_selection.cpp
    risk/node_features.cpp
    risk/risk_model.cpp
    risk/risk_reasons.cpp
    scan/scan_retests.cpp
    scan/scan_schedule.cpp
    simulation/baselines.cpp
    simulation/compare_policies.cpp
    simulation/estimate.cpp
    simulation/fault_source.cpp
    simulation/job_queue.cpp
    simulation/night_replay.cpp
    simulation/recommend.cpp
    simulation/simulator.cpp
    simulation/trials.cpp
    simulation/validation_policy.cpp
    survival/additive_hazard.cpp
    survival/cox.cpp
    survival/cox_time.cpp
    survival/newton.cpp
    survival/smooth_hazard.cpp
    survival/survival.cpp
  PUBLIC fleetvet_core
  PRIVATE Eigen3::Eigen)
# Without inlining Eigen is a hundred times slower, which no test could wait for.
set_source_files_properties(survival/cox.cpp survival/cox_time.cpp survival/newton.cpp survival/smooth_hazard.cpp PROPERTIES COMPILE_OPTIONS -O2)
# In a batch, GCC takes it for a header, and objects to a member whose type is local.
set_source_files_properties(risk/health_signals.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
