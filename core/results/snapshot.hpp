#pragma once

// Records in bulk. A fleet repeats the same few thousand names on every node every night, so the
// names are shared and only the numbers are kept for each run.

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::inline core {

/// The fields of a record that repeat from node to node and from run to run.
struct Series {
    std::string benchmark;
    std::string metric;
    std::string device;
    std::string peer;
    std::vector<std::string> group;
    std::string unit;
    Better better = Better::unknown;
    Outcome outcome = Outcome::ok;
    std::string model;
    bool required = false;

    bool operator==(const Series&) const = default;
};

/// By benchmark, metric, device and peer in natural order, then by the rest.
[[nodiscard]] bool operator<(const Series& a, const Series& b);

/// What a snapshot holds, in the order of `Series`.
using Layout = std::vector<std::shared_ptr<const Series>>;

/// The records that one node gave at one time in one run.
struct Snapshot {
    /// The fields of a record that few have.
    struct Remark {
        std::string detail;
        std::string extra;
        FaultKind fault = FaultKind::none;
        Action action = Action::none;
        std::string serial;
        std::string address;
        std::string digest;
        std::string digest_of;
        bool operator==(const Remark&) const = default;
    };

    std::string node;
    std::string cohort;
    Time time = unknown_time;
    std::string run;
    Versions versions;
    std::map<std::string, std::string> parts;  ///< Device to its serial or UUID.
    std::int64_t sequence = 0;                 ///< Rises with each snapshot stored; breaks ties in time.
    bool is_misdated = false;                  ///< Its time had not come when it was stored.

    std::shared_ptr<const Layout> layout;
    std::vector<double> medians;  ///< One for each series; 0 where it has no values.

    /// Every series' steps, end to end, and where each series ends. Both are empty when the medians
    /// are all that is known: each series has one value, or the steps were not loaded.
    std::vector<double> steps;
    std::vector<std::uint32_t> step_ends;

    std::map<std::uint32_t, Remark> remarks;  ///< By the series' index.

    [[nodiscard]] std::size_t size() const { return medians.size(); }
    [[nodiscard]] const Series& series(std::size_t index) const { return *(*layout)[index]; }
    [[nodiscard]] std::span<const double> values(std::size_t index) const;
    [[nodiscard]] std::string_view part(const std::string& device) const;
    [[nodiscard]] const Remark& remark(std::size_t index) const;  ///< Blank where it has none.
    [[nodiscard]] Record record(std::size_t index) const;

    [[nodiscard]] bool precedes(const Snapshot& other) const {
        return time != other.time ? time < other.time : sequence < other.sequence;
    }
};

/// Whether snapshots are wanted with their steps, or the medians will do.
enum class Steps { load, skip };

/// Gathers records into snapshots. Bandwidths are converted to GB/s.
class SnapshotBuilder {
public:
    /// What it means when a node, time, run and series come twice.
    enum class Repeats {
        are_results,  ///< Two results, unless they are equal.
        are_steps,    ///< More steps of one sample, as in the rows of a table.
    };

    explicit SnapshotBuilder(Repeats repeats = Repeats::are_results);
    ~SnapshotBuilder();

    void add(Record record);

    /// In order of node, time and run, whatever the order of the records. Call it once.
    [[nodiscard]] std::vector<Snapshot> finish();

private:
    struct State;
    std::unique_ptr<State> state_;
};

[[nodiscard]] std::vector<Snapshot> to_snapshots(std::vector<Record> records);

}  // namespace fleetvet::inline core
