#pragma once

// Reading the results that a filter lets through.

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/results/result_filter.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Lists rows from the store's index and reads only those that are asked for. Snapshots come oldest first,
/// without the series that the filter leaves out. Inside a read `Transaction`, all calls see one moment.
class Selection {
public:
    using VersionTest = std::function<bool(const Versions&)>;

    /// Given `runs`, only the results whose versions pass it count.
    Selection(Store& store, ResultFilter filter, VersionTest runs = {});
    ~Selection();

    /// Those that have a result in the filter's period, whatever its versions. In natural order.
    [[nodiscard]] const std::vector<std::string>& nodes() const;

    /// Up to `most` snapshots of each track, spread evenly. Only those that tell of trouble have their steps
    /// and remarks.
    [[nodiscard]] std::vector<Snapshot> spread(const std::string& node, std::size_t most = SIZE_MAX);

    /// What the index knows of a snapshot. `series` lives as long as the selection.
    struct Entry {
        std::int64_t track;
        const std::string& cohort;
        Time time;
        const Versions& versions;
        const Layout& series;
    };

    /// Calls `visit` for each of the node's snapshots, and reads none of them.
    void list(const std::string& node, const std::function<void(const Entry&)>& visit);

    /// The snapshots that pass `test`. Steps are as in `spread`.
    [[nodiscard]] std::vector<Snapshot> where(const std::string& node,
                                              const std::function<bool(const Entry&)>& test);

    /// The snapshots of each device's last `count` results as of `until`, and of the latest round between
    /// nodes. Steps are as in `spread`.
    [[nodiscard]] std::vector<Snapshot> newest(const std::string& node, std::size_t count,
                                               Time until = Time::max());

    /// Calls `visit` with every snapshot in full, by node and then by time. No lock is held meanwhile, so it
    /// may wait on a pipe. What is stored after the call began is left out, as is what has been deleted.
    void for_each(const std::function<void(const Snapshot&)>& visit);

    /// Likewise, with only each node's latest results; see `only_latest`.
    void for_each_latest(const std::function<void(const Snapshot&)>& visit);

    /// Whether any of the times is not a whole second.
    [[nodiscard]] bool has_fine_times();

    struct Tally {
        const Layout* series = nullptr;  ///< Lives as long as the selection.
        std::size_t snapshots = 0;
    };

    /// How many of the node's snapshots have each layout.
    [[nodiscard]] std::vector<Tally> tally(const std::string& node);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// The names that a filter can use.
struct StoredNames {
    std::set<std::string> nodes;
    std::set<std::string> cohorts;
    std::map<std::string, std::set<std::string>> metrics;  ///< By benchmark.
};

[[nodiscard]] StoredNames stored_names(Store& store);

/// Each piece of software that results name, with its versions.
[[nodiscard]] std::map<std::string, std::set<std::string>> stored_versions(Store& store);

}  // namespace fleetvet::history
