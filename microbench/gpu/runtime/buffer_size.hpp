#pragma once

#include "core/base/error.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {

/// The parameter `size`, or 0 to leave it to the GPU. Throws `Error` unless it is whole KiB.
[[nodiscard]] inline std::size_t buffer_size(const Parameters& parameters) {
    const std::size_t size_bytes = parameters.size_bytes("size", 0);
    if (size_bytes % 1024 != 0) throw Error("size must be a multiple of 1KiB, not {} bytes", size_bytes);
    return size_bytes;
}

}  // namespace fleetvet::microbench
