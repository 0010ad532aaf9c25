#pragma once

// What the sources of `node-health` share. Each gives records about the node as a whole, since the kernel's
// names for its parts differ between nodes and between boots. Only a counter has a device, until the agent
// has taken its growth: see health/node_health.hpp.

#include <chrono>
#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::microbench::sensors {

using Deadline = std::chrono::steady_clock::time_point;

/// The node that is read.
struct Machine {
    std::filesystem::path root;  ///< See `system_root`.
    Deadline deadline;           ///< For all that the source waits for.

    /// Whether its /proc is this kernel's, and no copy. Only then are this system's clock and tools its own.
    [[nodiscard]] bool is_live() const;

    /// On PATH or in an sbin folder. In a copy, only under its own usr/bin and usr/sbin.
    [[nodiscard]] std::optional<std::filesystem::path> find_tool(const std::string& name) const;
};

/// Thrown by a source whose part is there, but does not answer in time. One that the node lacks, or that this
/// user may not read, throws `Error`.
struct NoAnswer : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct ToolOutput {
    std::string text;
    std::string problem;  ///< How it ended, if not well.
};

/// Throws `NoAnswer` at the deadline.
[[nodiscard]] ToolOutput run_tool(std::vector<std::string> arguments, Deadline deadline);

/// Like `std::async`, but nothing ever waits for the thread, which may be stuck in the kernel. So `work` must
/// own all that it uses.
template <typename Work>
[[nodiscard]] auto start_detached(Work work) {
    std::packaged_task<decltype(work())()> task(std::move(work));
    auto result = task.get_future();
    std::thread(std::move(task)).detach();
    return result;
}

/// Nothing if the file is missing, or holds anything else.
[[nodiscard]] std::optional<double> number_in(const std::filesystem::path& file);

/// The number after `key` on the first line that has it as a word, as in /proc/meminfo.
[[nodiscard]] std::optional<double> number_after(std::string_view key, std::string_view text);

/// The entries whose names match `pattern`, in natural order. None if there is no such folder.
[[nodiscard]] std::vector<std::filesystem::path> entries_like(const std::filesystem::path& folder,
                                                              std::string_view pattern);

/// How much of something the node has, to be compared with its cohort.
[[nodiscard]] Record amount(std::string metric, std::string unit, double value, std::string detail = "");

/// In place of a metric that cannot be read. It counts only where most of the cohort has that.
[[nodiscard]] Record unread(std::string metric, std::string why);

/// A device's total so far. data/node-limits.yaml judges it.
[[nodiscard]] Record total(std::string metric, std::string device, double value, std::string unit = "count");

/// Counts `troubles`, each a sentence, and warns of them. Nodes that have the same trouble are found by its
/// words, so they hold no readings.
[[nodiscard]] Record warning(std::string metric, const std::vector<std::string>& troubles, FaultKind fault,
                             Action action);

/// Likewise, but fails if there are any.
[[nodiscard]] Record failure(std::string metric, const std::vector<std::string>& troubles, FaultKind fault,
                             Action action);

}  // namespace fleetvet::microbench::sensors
