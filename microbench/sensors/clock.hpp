#pragma once

#include "microbench/sensors/source.hpp"

namespace fleetvet::microbench::sensors {

/// `max_error` is the kernel's bound on its clock's error, which whatever keeps the time renews. Throws
/// `Error` if nothing does and nothing is set up to. A node that has only just booted is given time.
[[nodiscard]] Record clock_record(Duration max_error, const std::filesystem::path& root);

}  // namespace fleetvet::microbench::sensors
