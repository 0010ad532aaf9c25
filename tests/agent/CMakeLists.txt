fleetvet_test(agent SOURCES agent_test.cpp health/gpu_site_test.cpp inventory/node_test.cpp repair/gpu_use_test.cpp
  watch/samples_test.cpp watch/sightings_test.cpp LIBRARIES fleetvet_agent)
fleetvet_test(amd SOURCES amd_test.cpp LIBRARIES fleetvet_agent fleetvet_amdgpu fleetvet_formats)
