add_subdirectory(engines)

fleetvet_library(fleet
  SOURCES
    admission.cpp
    assessment.cpp
    dispatcher.cpp
    history.cpp
    job_admission.cpp
    job_policy.cpp
    measuring.cpp
    narrowing.cpp
    network_results.cpp
    next_task.cpp
    night_scan.cpp
    nightly.cpp
    planning.cpp
    policy.cpp
    quarantine.cpp
    quarantine_plan.cpp
    receiver.cpp
    risk.cpp
    scan.cpp
    scan_course.cpp
    scan_crew.cpp
  PUBLIC fleetvet_agent fleetvet_engines fleetvet_history fleetvet_selector fleetvet_validator
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
