option(FLEETVET_MPI "Build the workers that need MPI where it is found" ON)
if(NOT FLEETVET_MPI)
  fleetvet_missing_worker(mpi "FLEETVET_MPI is OFF")
  return()
endif()

find_package(MPI QUIET COMPONENTS C)
pkg_check_modules(pmix QUIET IMPORTED_TARGET pmix>=4.2)
if(NOT MPI_C_FOUND OR NOT pmix_FOUND)
  fleetvet_missing_worker(mpi "MPI or PMIx 4.2 was not found; install libopenmpi-dev and libpmix-dev")
  return()
endif()

fleetvet_worker(mpi SOURCES host.cpp main.cpp rank.cpp
  LIBRARIES fleetvet_network fleetvet_placement MPI::MPI_C PkgConfig::pmix)
target_compile_definitions(fleetvet-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
