# Benchmarks, run by hand: none of them is a ctest test.

pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

add_executable(host_peers host_peers.cpp)
target_link_libraries(host_peers PRIVATE fleetvet_agent fleetvet_host PkgConfig::openblas)
add_dependencies(host_peers fleetvet-host)

add_executable(step_replay step_replay.cpp)
target_link_libraries(step_replay PRIVATE fleetvet_agent fleetvet_worker)
add_dependencies(step_replay fleetvet-host)

add_executable(accuracy accuracy.cpp rival_detectors.cpp)
target_link_libraries(accuracy PRIVATE fleetvet_formats fleetvet_synthetic fleetvet_test_support)

add_executable(detection_curve detection_curve.cpp)
target_link_libraries(detection_curve PRIVATE fleetvet_synthetic)

add_executable(controller_scale controller_scale.cpp)
target_link_libraries(controller_scale PRIVATE fleetvet_agent fleetvet_history fleetvet_test_support)
add_dependencies(controller_scale fleetvet)

add_executable(accept_scale accept_scale.cpp ../fleet/acceptance/replayed_delivery.cpp)
target_link_libraries(accept_scale PRIVATE fleetvet_fleet fleetvet_report fleetvet_test_support)

add_executable(risk_models risk_models.cpp)
target_link_libraries(risk_models PRIVATE fleetvet_formats fleetvet_selector fleetvet_synthetic_incidents)

add_executable(selector_speed selector_speed.cpp)
target_link_libraries(selector_speed PRIVATE fleetvet_fleet fleetvet_formats fleetvet_test_support)
add_executable(blame_accuracy blame_accuracy.cpp)
target_link_libraries(blame_accuracy PRIVATE fleetvet_formats fleetvet_demo fleetvet_fleet)
