if(NOT TARGET fleetvet_storage)
  return()
endif()

fleetvet_test(storage
  SOURCES aws_settings_test.cpp aws_requests_test.cpp readers_test.cpp workspace_test.cpp
  LIBRARIES fleetvet_agent fleetvet_storage)
fleetvet_test(storage_run LABEL e2e SOURCES run_test.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-storage)
