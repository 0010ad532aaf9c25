include(Benchmarks)
option(FLEETVET_MPI "Build the workers that need MPI where it is found" ON)

add_subdirectory(worker)
add_subdirectory(nvml)
add_subdirectory(amdgpu)
add_subdirectory(sensors)

# In the order of `fleetvet list`.
add_subdirectory(host)
add_subdirectory(gpu)
add_subdirectory(cudnn)
add_subdirectory(collective)
add_subdirectory(rdma)
add_subdirectory(mpi)
add_subdirectory(network)
add_subdirectory(storage)
fleetvet_descriptions("${CMAKE_CURRENT_SOURCE_DIR}/shared_parameters.yaml")
