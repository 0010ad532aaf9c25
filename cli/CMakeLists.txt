find_package(CLI11 REQUIRED)

add_executable(fleetvet
  agent.cpp
  agent_options.cpp
  check.cpp
  compare.cpp
  completion.cpp
  config.cpp
  criteria.cpp
  demo.cpp
  doctor.cpp
  export.cpp
  export_superbench.cpp
  filters.cpp
  history.cpp
  import.cpp
  import_incidents.cpp
  judge.cpp
  judging.cpp
  launching.cpp
  learn.cpp
  list.cpp
  main.cpp
  manual.cpp
  night_page.cpp
  nightly.cpp
  node_sets.cpp
  order.cpp
  plan.cpp
  planning.cpp
  prune.cpp
  release.cpp
  report.cpp
  reporting.cpp
  risk.cpp
  rule_options.cpp
  run.cpp
  scan.cpp
  session.cpp
  simulate.cpp
  stats.cpp
  status.cpp
  usage.cpp)
target_link_libraries(fleetvet PRIVATE fleetvet_demo fleetvet_fleet fleetvet_formats fleetvet_report CLI11::CLI11)
set_target_properties(fleetvet PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1) # CLI11 is slow to optimise
add_dependencies(programs fleetvet)
