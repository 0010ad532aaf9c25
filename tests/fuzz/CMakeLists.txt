if(NOT TARGET fleetvet_storage)
  return()
endif()

find_package(ZLIB REQUIRED)

fleetvet_library(fuzz_targets
  SOURCES targets.cpp ../../cli/config.cpp
  PUBLIC fleetvet_amdgpu fleetvet_fleet fleetvet_formats fleetvet_network fleetvet_sensors fleetvet_storage
    fleetvet_test_support
  PRIVATE ZLIB::ZLIB)
# Its local names are the program's.
set_source_files_properties(../../cli/config.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

fleetvet_test(mutation SOURCES mutation_test.cpp LIBRARIES fleetvet_fuzz_targets)

# Compiled in every build, so that it is linted, and linked only where there is libFuzzer.
add_library(fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(fuzz_entry PUBLIC fleetvet_fuzz_targets)
if(FLEETVET_FUZZ)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
