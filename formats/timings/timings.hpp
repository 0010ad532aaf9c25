#pragma once

#include <string>
#include <vector>

#include "core/results/job_timings.hpp"

namespace fleetvet::formats {

struct TimingsReading {
    JobTimings timings;
    std::vector<std::string> warnings;
};

/// Reads one job from tables or from PyTorch profiler traces, gzipped or not. A path may be "-", or a folder,
/// whose other files are passed over. Throws `Error`.
[[nodiscard]] TimingsReading read_timings(const std::vector<std::string>& paths);

}  // namespace fleetvet::formats
