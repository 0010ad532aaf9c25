pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-i18n icu-uc)
pkg_check_modules(curl REQUIRED "libcurl>=7.66") # only its headers: it is opened at run time

fleetvet_library(platform
  SOURCES
    devices/kfd.cpp
    devices/mounts.cpp
    devices/nccl_settings.cpp
    devices/pci.cpp
    devices/pci_acs.cpp
    devices/rdma_ports.cpp
    encoding.cpp
    file_lock.cpp
    files.cpp
    host.cpp
    http/client.cpp
    http/url.cpp
    interrupt.cpp
    paths.cpp
    process.cpp
    reaper.cpp
    regex.cpp
    status_line.cpp
    yaml.cpp
  PUBLIC fleetvet_core
  PRIVATE PkgConfig::icu PkgConfig::re2 simdjson::simdjson Threads::Threads yaml-cpp ${CMAKE_DL_LIBS})
target_include_directories(fleetvet_platform SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
# Apart, so that a worker that does not use them needs none of their libraries.
set_source_files_properties(encoding.cpp http/client.cpp http/url.cpp regex.cpp status_line.cpp yaml.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(fleetvet-reaper reaper_main.cpp)
target_link_libraries(fleetvet-reaper PRIVATE fleetvet_settings)
target_compile_options(fleetvet-reaper PRIVATE -fno-sanitize=all)
target_link_options(fleetvet-reaper PRIVATE -fno-sanitize=all LINKER:--as-needed)
set_target_properties(fleetvet-reaper PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/fleetvet")
add_dependencies(fleetvet_platform fleetvet-reaper)
