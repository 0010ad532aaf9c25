fleetvet_benchmarks(nccl nccl.cpp train_step.cpp
  TYPE fleetvet::microbench::CollectiveBenchmark HEADER microbench/collective/benchmark.hpp)

if(NOT FLEETVET_NO_CUDA_REASON)
  set(hints ${NCCL_ROOT} $ENV{NCCL_ROOT} $ENV{NCCL_HOME} "${CUDAToolkit_LIBRARY_DIR}/..")
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${hints} PATH_SUFFIXES include)
  find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${hints} PATH_SUFFIXES lib64 lib)
endif()
option(FLEETVET_NCCL "Build the collective workers where NCCL is found" ON)

if(FLEETVET_NO_CUDA_REASON)
  set(reason "${FLEETVET_NO_CUDA_REASON}")
elseif(NOT FLEETVET_NCCL)
  set(reason "FLEETVET_NCCL is OFF")
elseif(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  set(reason "NCCL was not found; install libnccl-dev, or set NCCL_ROOT")
endif()
if(reason)
  fleetvet_missing_worker(nccl "${reason}")
  fleetvet_missing_worker(nccl-mpi "${reason}")
  return()
endif()

fleetvet_library(collective
  SOURCES ${benchmark_sources} communicator.cpp decode.cpp ranks.cpp transformer.cpp
  PUBLIC fleetvet_model_kernels "${NCCL_LIBRARY}")
target_include_directories(fleetvet_collective SYSTEM PUBLIC "${NCCL_INCLUDE_DIR}")

fleetvet_worker(nccl CUDA SOURCES main.cpp LIBRARIES fleetvet_collective fleetvet_network)

# A program of its own, so that a node without MPI's libraries still runs the other.
if(FLEETVET_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(FLEETVET_MPI AND MPI_C_FOUND)
  fleetvet_worker(nccl-mpi CUDA SOURCES main_mpi.cpp LIBRARIES fleetvet_collective MPI::MPI_C)
  target_compile_definitions(fleetvet-nccl-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
elseif(FLEETVET_MPI)
  fleetvet_missing_worker(nccl-mpi "MPI was not found; install libopenmpi-dev")
else()
  fleetvet_missing_worker(nccl-mpi "FLEETVET_MPI is OFF")
endif()
