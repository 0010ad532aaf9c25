#pragma once

// Reading the rows of `snapshots` and `steps`, for this folder alone.

#include "history/results/results.hpp"
#include "history/sqlite/tracks.hpp"

namespace fleetvet::history {

/// Whether it has an outcome other than `ok` and `unsupported`.
[[nodiscard]] bool tells_of_trouble(const Layout& layout);

/// Of the time and the numbers. SQLite itself does not notice bytes that change inside a blob.
[[nodiscard]] std::int64_t digest_of(const Snapshot& snapshot, Steps steps);

/// Remarks come with the steps. Where retention has taken those, each result has its median as its one value.
[[nodiscard]] Snapshot read_snapshot(Connection& connection, const Track& track, std::int64_t id,
                                     Steps steps);

/// With its remarks, and medians for steps.
[[nodiscard]] Snapshot read_remarks(Connection& connection, const Track& track, std::int64_t id);

/// Whether the snapshot had steps, and retention has taken them.
[[nodiscard]] bool has_lost_steps(Connection& connection, std::int64_t id);

/// The rows that present verdicts rest on, newest first: `current_rows`, with the last two of a track that
/// holds an outcome other than `ok`, and its own of `partner_rows`.
[[nodiscard]] std::vector<SnapshotRow> rows_in_force(
    Connection& connection, const Track& track, Time until,
    const std::multimap<std::int64_t, SnapshotRow>& partner_rows);

}  // namespace fleetvet::history
