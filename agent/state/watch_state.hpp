#pragma once

// The failures that `watch` has seen on a node. They lie beside the last `check`'s verdict, in a file of
// their own, so that neither command can overwrite what the other has found.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/results/fault.hpp"
#include "platform/file_lock.hpp"

namespace fleetvet::agent {

struct WatchFailure {
    std::string benchmark;
    std::string metric;
    std::string device;
    std::string message;
    FaultKind fault = FaultKind::none;
    Action action = Action::none;
    Time since = unknown_time;  ///< The first of the readings that have shown it, with no clean one between.
    Time last = unknown_time;
    std::uint64_t reading =
        0;                   ///< The number of the last that showed it. Unlike a clock, it never steps back.
    bool is_current = true;  ///< The latest reading of its source shows it.
    bool has_ended = false;  ///< A whole reading since `last` has been without it.
};

/// The metric of the failure that says that one of `WatchState::gpus` is gone.
inline constexpr const char* lost_gpus_metric = "lost_gpus";

/// Of one boot. Only `active_ports` and `gpus` outlast a change of driver.
struct WatchState {
    std::uint64_t readings = 0;  ///< How many have shown a failure.
    std::vector<WatchFailure> failures;
    bool awaits_check = false;           ///< There has been a failure since the last check that passed.
    std::set<std::string> active_ports;  ///< The RDMA ports that any reading has found active.
    std::set<std::string> gpus;          ///< The addresses at which any reading has found one on the PCI bus.
    std::map<std::string, double> best_links;  ///< By "DEVICE METRIC", the most that any reading has found.
};

/// `folder` is the node's own, here and below. Whoever changes a file of `watch` holds this, and so does a
/// reading from its start to its end. Nothing if another has it for all of `wait`. Throws `Error`.
[[nodiscard]] std::optional<platform::FileLock> lock_watch(const std::filesystem::path& folder,
                                                           Duration wait);

/// The same for another command, which waits out a reading. Nothing if `watch` has never run here. Throws
/// `Error` if the reading does not end.
[[nodiscard]] std::optional<platform::FileLock> pause_watch(const std::filesystem::path& folder);

/// Empty if the node at `root` has since rebooted. It needs no lock. Throws `Error` for a file that another
/// user could have written.
[[nodiscard]] WatchState read_watch_state(const std::filesystem::path& folder,
                                          const std::filesystem::path& root);

/// Throws `Error`.
void write_watch_state(const std::filesystem::path& folder, const std::filesystem::path& root,
                       const WatchState& state);

/// Where the totals of the last reading lie. Without them, the next reading counts from itself.
[[nodiscard]] std::filesystem::path watch_counters_file(const std::filesystem::path& folder);

/// A check has passed that began after so many `readings`. What a later one has seen stands. Throws `Error`.
void clear_watch_failures(const std::filesystem::path& folder, const std::filesystem::path& root,
                          std::uint64_t readings);

/// The fleet job is about to judge the node anew. What is still wrong is in the next reading. Throws `Error`.
void void_watch_failures(const std::filesystem::path& folder, const std::filesystem::path& root);

}  // namespace fleetvet::agent
