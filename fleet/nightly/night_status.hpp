#pragma once

// How a night that has not finished stands, for another process to see.

#include <optional>
#include <string>

#include "core/planning/night.hpp"
#include "history/sqlite/store.hpp"
#include "platform/file_lock.hpp"

namespace fleetvet::fleet {

/// For so long after its start, the same command resumes a night that was cut short.
inline constexpr std::chrono::hours resumable_for{20};

/// While it is kept, the store's last night is running. It ends with its process, however that ends. The
/// controller's lock cannot tell as much, since `scan` and `accept` take that too.
[[nodiscard]] std::optional<platform::FileLock> mark_night_running(const history::Store& store);
[[nodiscard]] bool is_night_running(const history::Store& store);

/// By each node's latest task. A node that is measured may yet be given a rerun or a further phase.
struct NightTally {
    std::size_t measured = 0;
    std::size_t pending = 0;
    std::size_t lost = 0;  ///< Not free, unreachable or cut off.
    std::size_t benchmarks_done = 0;

    [[nodiscard]] std::size_t nodes() const { return measured + pending + lost; }
};

[[nodiscard]] NightTally tally_night(history::Store& store, const Night& night);

/// "night 5" or "retest 6".
[[nodiscard]] std::string night_name(const Night& night);

/// The same, to begin a sentence with.
[[nodiscard]] std::string night_title(const Night& night);

}  // namespace fleetvet::fleet
