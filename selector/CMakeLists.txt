find_package(Eigen3 REQUIRED NO_MODULE)

fleetvet_library(selector
  SOURCES
    backtest.cpp
    covariates.cpp
    cox.cpp
    cox_time.cpp
    fleet_past.cpp
    forecasts.cpp
    model_choice.cpp
    newton.cpp
    node_past.cpp
    risk_model.cpp
    risk_reasons.cpp
    signs.cpp
    smooth_hazard.cpp
    survival.cpp
  PUBLIC fleetvet_core
  PRIVATE Eigen3::Eigen)
# Without inlining Eigen is a hundred times slower, which no test could wait for.
set_source_files_properties(cox.cpp cox_time.cpp newton.cpp smooth_hazard.cpp PROPERTIES COMPILE_OPTIONS -O2)
