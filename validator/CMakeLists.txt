pkg_check_modules(HighwaySort REQUIRED IMPORTED_TARGET libhwy-contrib libhwy)

fleetvet_library(validator
  SOURCES
    cohort_findings.cpp
    coverage.cpp
    criterion_fit.cpp
    diagnosis.cpp
    fleet_index.cpp
    judge.cpp
    learn.cpp
    outcomes.cpp
    own_past.cpp
    peers.cpp
    population.cpp
    representative.cpp
    shape.cpp
    shared_causes.cpp
    storage_blame.cpp
    timeline.cpp
    tolerance.cpp
    trail.cpp
    two_speeds.cpp
    wording.cpp
  PUBLIC fleetvet_core
  PRIVATE PkgConfig::HighwaySort)
