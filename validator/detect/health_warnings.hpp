#pragma once

// The monitors of GPUs and of the node hold their own counters against limits, on the node, where the length
// of the run is known.

#include <vector>

#include "core/verdicts/criteria.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Such a count is not compared with the fleet's.
[[nodiscard]] bool is_judged_on_node(const Criterion& column);

/// Whether `later` has a new reading of `benchmark`. A result with no time sorts first, so among such only
/// the order of storing tells.
[[nodiscard]] bool reads_again(const Snapshot& later, const Snapshot& earlier, const std::string& benchmark);

/// An `ok` record with a `fault`.
struct HealthWarning {
    const Snapshot* snapshot = nullptr;
    std::uint32_t index = 0;

    [[nodiscard]] const Series& series() const { return snapshot->series(index); }
    [[nodiscard]] const std::string& detail() const { return snapshot->remark(index).detail; }

    /// Its suspect finding, with `troubles` for its detail.
    [[nodiscard]] Finding finding(const std::string& troubles) const;
};

/// Those of one node that no later reading has replaced. A reading of a monitor that lacks the metric
/// replaces a warning only if the part is another, or a person has cleared the node since.
[[nodiscard]] std::vector<HealthWarning> standing_warnings(std::span<const Snapshot> snapshots,
                                                           const Roster& roster);

}  // namespace fleetvet::validator
