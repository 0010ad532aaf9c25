#pragma once

#include <vector>

#include "agent/doctor.hpp"
#include "agent/watch.hpp"

namespace fleetvet {

/// The watch `rdma-health`. A link that went down during the load is a failure, even if it is back.
[[nodiscard]] WatchEnd watch_rdma_health(const WatchContext& context);

/// For `doctor`: the ports that count under `environment`, and what would keep `rdma` from using them.
[[nodiscard]] std::vector<Check> examine_rdma(const std::filesystem::path& root,
                                              const Variables& environment);

}  // namespace fleetvet
