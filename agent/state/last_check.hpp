#pragma once

// The verdict of a node's last `check`, kept on the node.

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/verdicts/verdict.hpp"

namespace fleetvet::agent {

struct LastCheck {
    Time time = unknown_time;
    Verdict verdict = Verdict::inconclusive;
    std::string reason;
    std::string boot;    ///< See `boot_mark`.
    std::string driver;  ///< See `driver_mark`.

    /// The node's hardware and software when it last passed; empty if it is due for the full suite.
    std::string passed_as;
    std::map<std::string, std::string> parts;  ///< Device to serial or UUID, as it last passed.
    Time passed_full = unknown_time;           ///< When it last began a full suite that found it healthy.
    std::set<std::string> failed;              ///< The benchmarks of its defects.
};

/// Texts that change with each boot, and with the GPU or RDMA driver. They cost a few small reads under
/// `root`.
[[nodiscard]] std::string boot_mark(const std::filesystem::path& root);
[[nodiscard]] std::string driver_mark(const std::filesystem::path& root);

/// `folder` is the node's own. Nothing if there is no verdict that can be read. Throws `Error` for a file
/// that another user could have written.
[[nodiscard]] std::optional<LastCheck> read_last_check(const std::filesystem::path& folder);

/// If it cannot be written, an old verdict that differs is removed. Throws `Error`.
void write_last_check(const std::filesystem::path& folder, const LastCheck& check);

/// A night is about to judge the node anew, so an old defect must not go on draining it.
void void_defective_check(const std::filesystem::path& folder);

/// A night has seen `benchmark` fail, so an old pass must not go on admitting the node.
void void_passed_check(const std::filesystem::path& folder, const std::string& benchmark);

}  // namespace fleetvet::agent
