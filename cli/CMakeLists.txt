find_package(CLI11 REQUIRED)

add_executable(fleetvet
  announce.cpp
  commands.cpp
  commands/analysis/compare.cpp
  commands/analysis/criteria.cpp
  commands/analysis/demo.cpp
  commands/analysis/evidence.cpp
  commands/analysis/history.cpp
  commands/analysis/judge.cpp
  commands/analysis/learn.cpp
  commands/analysis/report.cpp
  commands/analysis/stats.cpp
  commands/fleet/accept.cpp
  commands/fleet/night_news.cpp
  commands/fleet/nightly.cpp
  commands/fleet/node.cpp
  commands/fleet/notify.cpp
  commands/fleet/plan.cpp
  commands/fleet/preflight.cpp
  commands/fleet/release.cpp
  commands/fleet/risk.cpp
  commands/fleet/scan.cpp
  commands/fleet/simulate.cpp
  commands/fleet/status.cpp
  commands/fleet/triage.cpp
  commands/meta/completion.cpp
  commands/meta/manual.cpp
  commands/node/agent.cpp
  commands/node/check.cpp
  commands/node/doctor.cpp
  commands/node/list.cpp
  commands/node/order.cpp
  commands/node/run.cpp
  commands/node/sbatch_options.cpp
  commands/node/watch.cpp
  commands/results/export.cpp
  commands/results/export_superbench.cpp
  commands/results/import.cpp
  commands/results/import_incidents.cpp
  commands/results/import_jobs.cpp
  commands/results/import_prometheus.cpp
  commands/results/import_telemetry.cpp
  commands/results/prune.cpp
  config.cpp
  main.cpp
  options/admission_options.cpp
  options/agent_options.cpp
  options/budget_options.cpp
  options/filters.cpp
  options/hold_options.cpp
  options/launch_options.cpp
  options/night_options.cpp
  options/node_sets.cpp
  options/rule_options.cpp
  options/verdict_options.cpp
  session.cpp
  usage.cpp)
target_link_libraries(fleetvet PRIVATE fleetvet_demo fleetvet_fleet fleetvet_formats fleetvet_report CLI11::CLI11)
set_target_properties(fleetvet PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_compile_options(fleetvet PRIVATE $<$<CONFIG:Release>:-O1>) # nothing here is hot
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1) # CLI11 is slow to optimise
add_dependencies(programs fleetvet)
