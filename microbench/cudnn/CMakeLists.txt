fleetvet_benchmarks(cudnn gpu_attention.cpp gpu_convolution.cpp)
option(FLEETVET_CUDNN "Build attention and convolution where cuDNN 9 is found" ON)

if(FLEETVET_NO_CUDA_REASON)
  fleetvet_missing_worker(cudnn "${FLEETVET_NO_CUDA_REASON}")
  return()
endif()

set(hints ${CUDNN_ROOT} $ENV{CUDNN_ROOT} $ENV{CUDNN_PATH} "${CUDAToolkit_LIBRARY_DIR}/..")
find_path(CUDNN_INCLUDE_DIR cudnn_version.h HINTS ${hints} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib64 lib)
if(CUDNN_INCLUDE_DIR)
  file(STRINGS "${CUDNN_INCLUDE_DIR}/cudnn_version.h" is_version_9 REGEX "define CUDNN_MAJOR 9$")
endif()

if(NOT FLEETVET_CUDNN)
  set(reason "FLEETVET_CUDNN is OFF")
elseif(NOT is_version_9 OR NOT CUDNN_LIBRARY)
  set(reason "cuDNN 9 was not found; install libcudnn9-dev-cuda-${CUDAToolkit_VERSION_MAJOR}, or set CUDNN_ROOT")
endif()
if(reason)
  fleetvet_missing_worker(cudnn "${reason}")
  fleetvet_library(model_kernels SOURCES without_cudnn.cpp PUBLIC fleetvet_gpu)
  return()
endif()

fleetvet_library(model_kernels
  SOURCES checked_plan.cpp graph.cpp library.cpp model_graphs.cpp model_kernels.cpp reference_kernels.cu
  PUBLIC fleetvet_gpu ${CMAKE_DL_LIBS})
target_include_directories(fleetvet_model_kernels SYSTEM PUBLIC "${CUDNN_INCLUDE_DIR}")
# The library is opened at run time, and this is one more place to look.
cmake_path(GET CUDNN_LIBRARY PARENT_PATH folder)
target_link_options(fleetvet_model_kernels INTERFACE "LINKER:-rpath,${folder}")

fleetvet_worker(cudnn CUDA SOURCES ${benchmark_sources} benchmark.cpp main.cpp LIBRARIES fleetvet_model_kernels)
