#pragma once

// What the worker's benchmarks share.

#include <string_view>
#include <vector>

#include "microbench/cudnn/model_kernels.hpp"
#include "microbench/gpu/runtime/executor.hpp"

namespace fleetvet::microbench {

/// Reads "b4h32s2048d128" for the `letters` "bhsd". Throws `Error`.
[[nodiscard]] std::vector<std::size_t> parse_lettered_sizes(std::string_view text, std::string_view letters);

/// The TFLOP/s of work that has so many `operations` in a launch. The record also gets a digest.
[[nodiscard]] std::vector<double> measure_model_work(GpuSession& session, const Pace& pace, WorkSeed seed,
                                                     double operations, const ModelWork& work);

/// Runs `work` on every free GPU, with cuDNN's version in its records. Without cuDNN, it prints
/// `unsupported`.
void run_with_cudnn(const Parameters& parameters, const GpuWork& work);

}  // namespace fleetvet::microbench
