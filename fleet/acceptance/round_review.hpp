#pragma once

// A night's judgement tells how each node is now. A round's must tell all that happened in it, and nothing
// else.

#include <map>
#include <memory>
#include <set>
#include <string>

#include "fleet/controller/controller.hpp"

namespace fleetvet::fleet {

struct MeasuredRound {
    const Night& night;
    bool is_first = false;
    std::int64_t snapshot_before = 0;  ///< All that was stored after this sequence is of the round.
    const RunSpec& run_spec;
    const RunResults& results;
    const std::map<std::string, std::string>& absent;  ///< The nodes that it left out, and why.
};

struct RoundReview {
    Judgement judgement;                              ///< Of every node of the delivery.
    std::set<std::shared_ptr<const Layout>> layouts;  ///< Of the round's results.
    bool has_measured = false;                        ///< Some benchmark gave a value or a failure.
};

/// Adds to the night's `judgement` the failures and hangs that a later run has hidden, and the benchmarks for
/// which an earlier run has vouched. Takes out what it repeats from earlier rounds. `view` is of the
/// delivery.
[[nodiscard]] RoundReview review_round(FleetView& view, Judgement judgement, const MeasuredRound& round);

/// An inconclusive finding, which says that something was not tested.
[[nodiscard]] Finding untested(const std::string& benchmark, std::string message);

}  // namespace fleetvet::fleet
