#pragma once

// Thinning and deleting results. Criteria, verdicts, incidents and the audit log are never touched.

#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "core/results/result_filter.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

struct Pruning {
    ResultFilter filter;
    std::optional<Duration> thin_to;  ///< Keeps the first result of each such period. Without it, none.
    bool latest_too = false;          ///< Also deletes what the present verdicts rest on.
    bool dry_run = true;
    bool forgets_imports = true;  ///< So that importing a file again brings its results back.
};

/// Why a result that passes the filter stays. The first that applies counts.
enum class Kept {
    held,      ///< Its node is held.
    compared,  ///< A held node was compared with it when the hold began.
    undated,   ///< It has no time, so it is not known to be old.
    latest,    ///< A verdict rests on it, or it holds one of a device's last two results; when thinning,
               ///< twelve.
    baseline,  ///< Thinning: it holds one of a device's first eight results.
    trouble,   ///< It is a part's fault, or the next after one; when thinning, any failure, timeout or error.
    version,   ///< Thinning: the last before a change of version, or the first after.
    sample,    ///< Thinning: it stands for its period.
};

/// Counts of records.
struct Pruned {
    std::size_t removed = 0;
    std::size_t nodes = 0;           ///< That lose any.
    std::size_t scans = 0;           ///< Network scans, whose records are not among the others.
    std::size_t telemetry_days = 0;  ///< Each of one device.
    std::size_t jobs = 0;            ///< Imported from the scheduler.
    std::array<std::size_t, static_cast<std::size_t>(Kept::sample) + 1> kept{};
};

/// In one transaction. A dry run gives the same counts and changes nothing.
Pruned prune(Store& store, const Pruning& pruning,
             const std::function<void(std::size_t done, std::size_t total)>& progress = {});

/// Gives the room of deleted results back to the file system, all or nothing. It needs free space of up to
/// twice the size that the store will have.
void shrink(Store& store);

}  // namespace fleetvet::history
