#pragma once

// The kernel log of this node, and the watch that reads the GPUs' errors from it.

#include <filesystem>
#include <optional>
#include <string>

#include "agent/health/monitor.hpp"
#include "health/xid_records.hpp"

namespace fleetvet::agent {

/// The time since the boot, or 0 if the node does not tell.
[[nodiscard]] Duration read_uptime(const std::filesystem::path& root);

/// Why the kernel log cannot be read, with the cure; nothing if it can.
[[nodiscard]] std::optional<std::string> kernel_log_problem(const std::filesystem::path& root);

/// This boot's Xids, with those that a reset of ours has cleared. None if the log cannot be read.
[[nodiscard]] health::XidLog read_xids(const MonitorContext& context);

/// The watch `gpu-xid`, over this boot's log. Where a node with GPUs cannot read that, it is `unsupported`
/// and required.
[[nodiscard]] WatchEnd watch_xids(const MonitorContext& context);

}  // namespace fleetvet::agent
