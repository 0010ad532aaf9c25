#pragma once

// What the errors that stand in a kernel log mean, as records of `gpu-xid`.

#include <string>
#include <vector>

#include "core/results/record.hpp"
#include "health/xid_log.hpp"
#include "health/xid_table.hpp"
#include "platform/devices/pci.hpp"

namespace fleetvet::health {

/// The lines of the log that a record of `gpu-xid` rests on: the first few of each kind of error.
[[nodiscard]] std::vector<std::string> log_lines_in(const Record& record);

/// The records of `gpu-xid` for a node with these GPUs; docs/reference/gpu-health.md lists them.
[[nodiscard]] std::vector<Record> xid_records(const XidLog& log, const XidTable& table,
                                              const std::vector<platform::PciGpu>& gpus);

/// The same for a log that comes alone, whose GPUs are named by address. No reading can show that an old
/// fault has been mended, so one that has expired is still a warning.
[[nodiscard]] std::vector<Record> xid_records(const XidLog& log, const XidTable& table);

}  // namespace fleetvet::health
