pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)

fleetvet_library(agent
  SOURCES
    agent.cpp
    benchmarks/catalogue.cpp
    benchmarks/collect.cpp
    doctor/doctor.cpp
    doctor/rdma_advice.cpp
    doctor/sensor_advice.cpp
    doctor/settings_advice.cpp
    doctor/storage_advice.cpp
    health/fabric_manager.cpp
    health/gpu_health.cpp
    health/hip_commands.cpp
    health/monitor.cpp
    health/node_health.cpp
    health/port_wait.cpp
    health/process_list.cpp
    health/rdma_health.cpp
    health/xid.cpp
    health/xid_memory.cpp
    inventory/cohort.cpp
    inventory/cpu_limit.cpp
    inventory/device_order.cpp
    inventory/inventory.cpp
    inventory/node_settings.cpp
    progress.cpp
    remote/protocol.cpp
    remote/serve.cpp
    remote/spool.cpp
    repair/gpu_use.cpp
    repair/inspection.cpp
    state/last_check.cpp
    state/passed_benchmarks.cpp
    state/node_lock.cpp
    state/private_file.cpp
    state/watch_state.cpp
    state/wrong_results.cpp
    suite/profile.cpp
    suite/shipped.cpp
    suite/storage_targets.cpp
    suite/suite.cpp
    watch/counters.cpp
    watch/passive_reading.cpp
    watch/samples.cpp
    watch/sightings.cpp
  PUBLIC fleetvet_health
  PRIVATE fleetvet_descriptions fleetvet_formats PkgConfig::hwloc nlohmann_json::nlohmann_json Threads::Threads)
add_dependencies(fleetvet_agent fleetvet-amdgpu fleetvet-sensors) # runs start them unasked
target_compile_options(fleetvet_agent PRIVATE $<$<CONFIG:Release>:-O1>) # it waits for other programs
