fleetvet_library(fleet_life SOURCES cluster.cpp events.cpp life.cpp repair_checks.cpp world.cpp
  PUBLIC fleetvet_fleet fleetvet_test_support)
target_compile_options(fleetvet_fleet_life PRIVATE -O1)

fleetvet_test(life SOURCES life_test.cpp LIBRARIES fleetvet_fleet_life LABEL simulation)

add_executable(live_fleets live_fleets.cpp)
target_link_libraries(live_fleets PRIVATE fleetvet_fleet_life)
