# What `cmake --install` and `cpack` deliver, beside the programs that Targets.cmake installs.
# The folders' names are fixed, because the program finds its parts relative to itself.

install(TARGETS fleetvet RUNTIME DESTINATION bin COMPONENT main)
install(TARGETS fleetvet-reaper RUNTIME DESTINATION libexec/fleetvet COMPONENT main)
install(DIRECTORY configs data DESTINATION share/fleetvet COMPONENT main USE_SOURCE_PERMISSIONS
  PATTERN "Dockerfile*" EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES README.md CONTRIBUTING.md DESTINATION share/doc/fleetvet COMPONENT main)
install(DIRECTORY docs DESTINATION share/doc/fleetvet COMPONENT main)

# Installs what the program prints about itself. The empty config keeps this machine's settings out of it.
function(fleetvet_install_printed path)
  set(file "${PROJECT_BINARY_DIR}/share/${path}")
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${file}" COMMAND fleetvet ${ARGN} --config /dev/null > "${file}" DEPENDS fleetvet)
  target_sources(manual PRIVATE "${file}")
  cmake_path(GET path PARENT_PATH destination)
  install(FILES "${file}" DESTINATION "share/${destination}" COMPONENT main)
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_target(manual ALL)
  add_dependencies(programs manual)
  fleetvet_install_printed(man/man1/fleetvet.1 manual)
  fleetvet_install_printed(bash-completion/completions/fleetvet completion bash)
  fleetvet_install_printed(zsh/vendor-completions/_fleetvet completion zsh)
  fleetvet_install_printed(fish/vendor_completions.d/fleetvet.fish completion fish)
endif()

set(CPACK_GENERATOR TGZ)
find_program(DPKG_PROGRAM dpkg) # and not dpkg-dev, which may be installed after the build
if(DPKG_PROGRAM)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_CONTACT "The fleetvet project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds the GPU nodes that still work but run slow")
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/PackageKind.cmake")
set(CPACK_STRIP_FILES ON)
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS) # CPack would ignore the settings of a lone component
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_PACKAGE_FILE_NAME "fleetvet-${PROJECT_VERSION}")
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_ARCHIVE_MAIN_FILE_NAME "fleetvet-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_ARCHIVE_CUDA_FILE_NAME "fleetvet-cuda-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME fleetvet)
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS "libcurl4t64 | libcurl4") # opened at run time, which shlibdeps cannot see
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "ca-certificates, openmpi-bin")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "fleetvet-cuda, openssh-client")
set(CPACK_DEBIAN_MAIN_DESCRIPTION
  "Measures a cluster's nodes, network and storage, learns what healthy looks like,\nand flags what falls short. It needs no GPU.")
# Sites install CUDA in many ways that dpkg does not see, so this package names none of its libraries.
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME fleetvet-cuda)
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "fleetvet (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_CUDA_DESCRIPTION
  "The GPU benchmarks. They need the runtime and cuBLASLt of CUDA ${CUDAToolkit_VERSION_MAJOR}, and NCCL.\nAttention and convolution also need cuDNN 9, and are left out without it.")
include(CPack)
