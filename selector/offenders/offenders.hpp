#pragma once

// Repeat offenders: nodes that are in failed jobs more often than those jobs explain.
// docs/how-it-works/offenders.md has the method.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/planning/finished_job.hpp"
#include "core/verdicts/roster.hpp"

namespace fleetvet::selector {

struct Offender {
    enum class Standing {
        offender,
        ambiguous,  ///< It or one of its `rivals` is one: they share the failed jobs.
        recovered,  ///< It was one, and has been repaired or has run clean since.
        unproven,   ///< Chance, one user or another node can explain its failures.
    };

    std::string node;
    Standing standing = Standing::unproven;
    double probability = 0;  ///< That it is an offender now.
    double log_odds = 0;     ///< Of the evidence alone.

    /// The jobs that count against it ended in this time.
    Time from = unknown_time;
    Time to = unknown_time;
    std::size_t jobs = 0;
    std::size_t failed = 0;
    std::size_t users = 0;          ///< Of the failed ones.
    double expected = 0;            ///< Failures, were the node sound.
    bool by_node_failures = false;  ///< Only those are counted.

    std::vector<std::string> rivals;  ///< The likeliest few.
    std::size_t rival_count = 0;
    Time repaired = unknown_time;  ///< If that was after `from`.

    [[nodiscard]] bool raises_risk() const { return standing <= Standing::ambiguous; }
};

[[nodiscard]] std::string_view to_string(Offender::Standing standing);

/// The evidence, in a sentence.
[[nodiscard]] std::string describe(const Offender& offender);

/// What it multiplies the node's hazard of an incident by. That is assumed, not fitted.
[[nodiscard]] double hazard_ratio(const Offender& offender);

struct OffenderRanking {
    std::vector<Offender> nodes;  ///< Every node that ran a job and is not retired, the worst first.
    Time from = unknown_time;     ///< The first and last end of a job.
    Time to = unknown_time;
    std::size_t jobs = 0;
    std::size_t failed = 0;
    std::size_t stopped = 0;  ///< These three are left out; see `JobTrials`.
    std::size_t in_outages = 0;
    std::size_t repeats = 0;
    std::vector<std::string> warnings;
};

/// `repairs` has, by node, when it was last repaired. `roster` has the renamed and the retired.
[[nodiscard]] OffenderRanking rank_offenders(std::span<const FinishedJob> jobs,
                                             const std::map<std::string, Time>& repairs = {},
                                             const Roster& roster = {});

}  // namespace fleetvet::selector
