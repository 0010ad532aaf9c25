#pragma once

// The verdicts and findings of finished nights.

#include <map>
#include <string>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// For `finish_night`, inside its transaction.
void add_judgement(Store& store, std::int64_t night, const Judgement& judgement);

[[nodiscard]] std::map<Verdict, std::size_t> verdict_counts(Store& store, std::int64_t night);

/// What was kept of it. It has no problems: a finding's `action` is that of the problem that it was in.
[[nodiscard]] Judgement judgement_of_night(Store& store, std::int64_t night);

[[nodiscard]] std::vector<FleetFinding> fleet_findings_of(Store& store, std::int64_t night);

struct NightVerdict {
    Time started = unknown_time;
    Time finished = unknown_time;
    Verdict verdict = Verdict::inconclusive;
    std::string reason;
    bool is_advisory = false;  ///< It was suspect, and for nothing but its settings or its telemetry.
};

/// From the nights that had finished by `until`, oldest first.
[[nodiscard]] std::vector<NightVerdict> verdicts_of_node(Store& store, const std::string& node, Time until);

/// The node's last night, and its last round in each acceptance since, other than this one. Newest first.
[[nodiscard]] std::vector<std::int64_t> nights_before_acceptance(Store& store, const std::string& node,
                                                                 std::int64_t acceptance);

/// The node's suspect and defective findings that are about results from `since` to `until`. Oldest first.
[[nodiscard]] std::vector<Finding> bad_findings_of(Store& store, const std::string& node, Time since,
                                                   Time until);

}  // namespace fleetvet::history
