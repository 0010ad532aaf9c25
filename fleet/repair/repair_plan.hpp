#pragma once

// Deciding what to try on a held node, apart from doing it.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/planning/repair.hpp"
#include "fleet/quarantine/quarantine_plan.hpp"

namespace fleetvet::fleet {

/// What a night has shown of a node, as far as its repair goes.
struct Diagnosis {
    struct Fault {
        Action action = Action::none;
        std::string cause;
        std::vector<RepairTarget> targets;
        bool marks_part = false;
    };

    Verdict verdict = Verdict::inconclusive;
    std::string finding;           ///< The worst, if it has any.
    std::vector<Fault> faults;     ///< The problems that would hold it tonight.
    Time evidence = unknown_time;  ///< Of the newest result behind those.
    bool was_busy = false;         ///< It was in use tonight.
    bool was_put_off = false;      ///< Its step has been, since this diagnosis.
};

[[nodiscard]] Diagnosis diagnosis_of(const NodeVerdict& node, const RunEvidence& tonight);

/// Adds to the step's targets what is `known` of the devices of the same UUIDs, or else of the same names.
void fill_targets(Repair& step, const std::vector<RepairTarget>& known);

/// The next step for a held node, with no time or state yet; or nothing. `so_far` are its steps under this
/// hold, oldest first, and `flapping` says why no retest releases it, if that is so.
///
/// Each step is made once in a hold, and a ticket is the last, whether or not the site has a command for it.
/// A step that has worked is followed by another only on a new result.
[[nodiscard]] std::optional<Repair> next_repair(const std::string& node, const Diagnosis& diagnosis,
                                                std::span<const Repair> so_far,
                                                const std::optional<std::string>& flapping,
                                                const RepairSettings& settings, Time now);

/// Which limit one more step on the node would pass, if any. `log` has the fleet's steps of the last day.
[[nodiscard]] std::optional<std::string> repair_limit(const std::string& node, std::span<const Repair> log,
                                                      const RepairSettings& settings, Time now);

/// The line of the audit log that tells of the step as it now stands. A ticket has none until it has ended.
[[nodiscard]] std::optional<QuarantineAction> audit_line(const Repair& step, const RepairSettings& settings,
                                                         Time time);

}  // namespace fleetvet::fleet
