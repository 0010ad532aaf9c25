#pragma once

// Results by the part that gave them.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/results/part_fault.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// A result, and its snapshot's place in the order of storing, which is all that orders undated ones.
struct StoredFault : Record {
    std::int64_t sequence = 0;
};

/// Answers from the store's index, and reads only the snapshots that hold a failure. Use it inside one read
/// `Transaction`. Results after `until` do not count.
class PartIndex {
public:
    PartIndex(Store& store, Time until);
    ~PartIndex();

    /// Every result that `part_fault_in` takes, with that for its `fault`. Oldest first.
    [[nodiscard]] std::vector<StoredFault> faults();

    /// Gives a result that has no `device_id` that of the part at its address or in its slot, if the same
    /// run or an earlier one tells it.
    void identify(Record& result);

    /// Whether the node has a snapshot strictly between the two times whose layout passes `test`.
    [[nodiscard]] bool has_result(const std::string& node, Time after, Time before,
                                  const std::function<bool(const Layout&)>& test);

    /// The same between two faults of one node. Where their times cannot tell, the order of storing does.
    [[nodiscard]] bool has_result(const StoredFault& after, const StoredFault& before,
                                  const std::function<bool(const Layout&)>& test);

    [[nodiscard]] std::vector<std::string> nodes_of(const std::string& cohort) const;

    /// The first and the last time from `since` to `until` at which the part was seen in each of its places,
    /// by the first.
    [[nodiscard]] std::vector<Stay> sightings(const std::string& device_id, Time since = Time::min(),
                                              Time until = Time::max());

    /// What has been in each of the node's slots, oldest first. It lists all of the node's snapshots.
    [[nodiscard]] std::vector<Stay> stays_in(const std::string& node);

    /// The ids of the parts that have `name` for their id or serial. Letter case and a UUID's "GPU-" do not
    /// count.
    [[nodiscard]] std::vector<std::string> find(const std::string& name);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Cheap, so that a store with no failure needs no `PartIndex`.
[[nodiscard]] bool has_failures(Store& store);

}  // namespace fleetvet::history
