fleetvet_benchmarks(gpu gpu_gemm.cpp gpu_memory.cpp gpu_copy.cpp gpu_launch.cpp
  gpu_integrity.cpp load/gpu_burn.cpp load/gpu_pulse.cpp load/gpu_stress.cpp)

if(FLEETVET_NO_CUDA_REASON)
  fleetvet_missing_worker(gpu "${FLEETVET_NO_CUDA_REASON}")
  return()
endif()

fleetvet_library(gpu
  SOURCES runtime/executor.cpp runtime/fault.cpp gemm.cpp runtime/gpus.cpp runtime/handles.cpp runtime/launch.cu runtime/session.cpp runtime/stopwatch.cpp
  PUBLIC fleetvet_nvml CUDA::cudart CUDA::cublasLt)
# RUNPATH rather than RPATH, so that LD_LIBRARY_PATH can choose another toolkit's libraries.
target_link_options(fleetvet_gpu INTERFACE LINKER:--enable-new-dtags)

fleetvet_worker(gpu CUDA
  SOURCES ${benchmark_sources} copies.cpp load/joint_load.cpp load/load_sensors.cpp main.cpp memory_patterns.cpp
  LIBRARIES fleetvet_gpu)
