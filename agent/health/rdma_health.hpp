#pragma once

#include <vector>

#include "agent/health/monitor.hpp"

namespace fleetvet::agent {

/// One reading of the ports, with the counters' totals. It is taken in a child process, since reading a port
/// asks the card's firmware, which can hang.
[[nodiscard]] std::vector<Record> read_rdma_ports(const std::filesystem::path& root,
                                                  platform::Variables environment);

/// The state afterwards, and each counter's growth. A link that went down is a failure, even if it is back;
/// `when` says for its message what lay between the two.
[[nodiscard]] std::vector<Record> rdma_health_between(const std::vector<Record>& before,
                                                      std::vector<Record> after, std::string_view when);

/// The watch `rdma-health`.
[[nodiscard]] WatchEnd watch_rdma_health(const MonitorContext& context);

}  // namespace fleetvet::agent
