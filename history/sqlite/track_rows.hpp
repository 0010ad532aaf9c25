#pragma once

// Finding the few rows of a track that a question needs, from the index alone. For this folder alone.
//
// A *track* is one node's snapshots of one cohort, one set of parts and much the same series. Some `ok`
// results may be missing from each, and their partners may change, so a node has few tracks however long and
// ragged its history is.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/result_filter.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

struct Track {
    std::int64_t id = 0;
    std::string node;
    std::string cohort;
    std::int64_t layout = 0;   ///< Has a series for each line that any of its snapshots has.
    std::int64_t parts = 0;    ///< Likewise.
    bool is_misdated = false;  ///< Its snapshots are, and so they hide no others.
};

[[nodiscard]] std::vector<Track> tracks_of(Connection& connection, const std::string& node);

/// Those of the filter's nodes and cohorts, in order of node.
[[nodiscard]] std::vector<Track> tracks_in(Connection& connection, const ResultFilter& filter);

/// How many of a line's results every judgement reads.
inline constexpr std::size_t first_of_past = 8;
inline constexpr std::size_t between_of_past = 10;
inline constexpr std::size_t last_of_past = 12;

/// What the index knows of a snapshot.
struct SnapshotRow {
    std::int64_t id = 0;
    Time time = unknown_time;
    std::int64_t versions = 0;
    std::int64_t layout = 0;
};

/// The track's last `count` rows from `since` to `until`, oldest first.
[[nodiscard]] std::vector<SnapshotRow> last_rows(Connection& connection, const Track& track, Time since,
                                                 Time until, std::size_t count = SIZE_MAX);

/// The track's first row from `since` on.
[[nodiscard]] std::optional<SnapshotRow> first_row(Connection& connection, const Track& track, Time since);

/// Picks, from rows of a track that it is shown in turn, those that hold the first `count` results of some
/// line. Where nothing is missing, they are the first `count` rows.
class LineCover {
public:
    LineCover(Connection& connection, const Track& track, std::size_t count)
        : catalog_(&connection.catalog), layout_(track.layout), count_(count) {}

    [[nodiscard]] bool takes(const SnapshotRow& row);
    [[nodiscard]] bool is_done() const { return taken_ >= count_ && short_.empty(); }

    /// The lines that a row which was taken lacked, and that are not yet made up for; by how many results.
    using Shortfalls = std::map<std::uint32_t, std::size_t>;
    [[nodiscard]] Shortfalls& shortfalls() { return short_; }

private:
    Catalog* catalog_;
    std::int64_t layout_;
    std::size_t count_;
    std::size_t taken_ = 0;
    Shortfalls short_;
};

/// The rows that hold each line's last `count` results as of `until`. Newest first.
[[nodiscard]] std::vector<SnapshotRow> current_rows(Connection& connection, const Track& track, Time until,
                                                    std::size_t count = 1);

/// The rows that a judgement as of `until` reads, oldest first: those that hold each line's first results,
/// which anchor its baseline; its last, which show a trend; and some between, which date a change.
[[nodiscard]] std::vector<SnapshotRow> past_rows(Connection& connection, const Track& track, Time until);

/// The rows that are part of some node's or partner's latest round of results with partners, by track; and
/// for each pair that has failed lately, its latest result.
[[nodiscard]] std::multimap<std::int64_t, SnapshotRow> current_partner_rows(Connection& connection,
                                                                            Time until);

/// Adds the track's own of `partner_rows` to `rows`, which stay newest first.
void add_partner_rows(const std::multimap<std::int64_t, SnapshotRow>& partner_rows, const Track& track,
                      std::vector<SnapshotRow>& rows);

}  // namespace fleetvet::history
