fleetvet_library(platform
  SOURCES
    encoding.cpp
    files.cpp
    host.cpp
    interrupt.cpp
    keeper.cpp
    mounts.cpp
    paths.cpp
    pci.cpp
    process.cpp
    rdma_ports.cpp
    yaml.cpp
  PUBLIC fleetvet_core
  PRIVATE yaml-cpp)

add_executable(fleetvet-keeper keeper_main.cpp)
target_link_libraries(fleetvet-keeper PRIVATE fleetvet_settings)
target_compile_options(fleetvet-keeper PRIVATE -fno-sanitize=all)
target_link_options(fleetvet-keeper PRIVATE -fno-sanitize=all LINKER:--as-needed)
set_target_properties(fleetvet-keeper PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/fleetvet")
add_dependencies(fleetvet_platform fleetvet-keeper)
