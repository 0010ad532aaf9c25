# The kinds of target that the project has.

# The program and its workers, without the tests.
add_custom_target(programs)

# A source folder, as the static library fleetvet_<name>.
function(fleetvet_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(fleetvet_${name} STATIC ${arg_SOURCES})
  target_link_libraries(fleetvet_${name} PUBLIC fleetvet_settings ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# A benchmark program, libexec/fleetvet/fleetvet-<name>. One that links CUDA says so, and is packaged apart.
function(fleetvet_worker name)
  cmake_parse_arguments(arg "CUDA" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(fleetvet-${name} ${arg_SOURCES})
  target_link_libraries(fleetvet-${name} PRIVATE fleetvet_worker ${arg_LIBRARIES})
  set_target_properties(fleetvet-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/fleetvet")
  set(component main)
  if(arg_CUDA)
    set(component cuda)
  endif()
  # Installed, it still finds the toolkits that lie outside the system's folders.
  set_target_properties(fleetvet-${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS fleetvet-${name} RUNTIME DESTINATION libexec/fleetvet COMPONENT ${component})
  add_dependencies(programs fleetvet-${name})
  set_property(GLOBAL APPEND PROPERTY FLEETVET_SUMMARY "worker ${name}: built")
endfunction()

# Notes for the configure summary that a worker is left out, and why.
function(fleetvet_missing_worker name reason)
  string(REPLACE ";" "\\;" reason "${reason}")
  set_property(GLOBAL APPEND PROPERTY FLEETVET_SUMMARY "worker ${name}: not built, because ${reason}")
  # One left by an earlier configuration would still be found and run.
  file(REMOVE "${PROJECT_BINARY_DIR}/libexec/fleetvet/fleetvet-${name}")
endfunction()

function(fleetvet_print_summary)
  get_property(lines GLOBAL PROPERTY FLEETVET_SUMMARY)
  foreach(line IN LISTS lines)
    message(STATUS "fleetvet ${line}")
  endforeach()
endfunction()

# A GoogleTest program, <name>_test. LABEL is `unit` (the default; these also run under the
# sanitizers, through the target unit_tests) or `e2e`.
function(fleetvet_test name)
  cmake_parse_arguments(arg "" "LABEL" "SOURCES;LIBRARIES;DEPENDS" ${ARGN})
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
  endif()
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE fleetvet_test_support GTest::gmock_main ${arg_LIBRARIES})
  target_compile_options(${name}_test PRIVATE -O0) # halves the time to compile
  if(arg_DEPENDS)
    add_dependencies(${name}_test ${arg_DEPENDS})
  endif()
  if(arg_LABEL STREQUAL "unit")
    add_dependencies(unit_tests ${name}_test)
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${arg_LABEL} TIMEOUT 600 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()
