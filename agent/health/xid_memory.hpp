#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/planning/repair.hpp"
#include "health/xid_records.hpp"

namespace fleetvet::agent {

/// The driver's lines that earlier readings in this boot saw and that the kernel's ring has since
/// overwritten, followed by those of `log`. A noisy log must not pass for a repair. They are kept in `file`
/// for the next reading, where that can be written and the boot is known.
[[nodiscard]] std::string with_overwritten_lines(std::string_view log, const std::filesystem::path& file,
                                                 const std::string& boot, bool remembers = true);

/// Keeps, in the node's own `folder`, that these GPUs have been reset, so that every later reading knows.
/// Throws `Error`.
void remember_resets(const std::filesystem::path& folder, const std::vector<RepairTarget>& gpus);

/// Takes out of `log` the Xids that came before those resets.
void clear_reset_xids(health::XidLog& log, const std::filesystem::path& folder, const std::string& boot);

}  // namespace fleetvet::agent
