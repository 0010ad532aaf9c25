#pragma once

// What `simulate` finds. docs/how-it-works/simulator.md defines each figure.

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::inline core {

/// A mean over seeds with its 95% interval. One that is infinite has no bound, as when no incident
/// happened, and one that is not a number is undefined. In JSON both are null.
struct Estimate {
    static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

    double mean = unknown;
    double low = unknown;
    double high = unknown;
};

struct PolicyOutcome {
    std::string policy;    ///< none, full, periodic, random, selector, ideal, size, age or equal-risk.
    double threshold = 0;  ///< The selector's; 0 for the others.
    Estimate incidents;    ///< That broke a job.
    Estimate preempted;
    Estimate hours_between_incidents;  ///< Node-hours in jobs, for each such incident.
    Estimate utilisation;              ///< The share of node-hours that were work that was kept.
    Estimate validation_hours;         ///< Node-hours.
    Estimate user_gpu_hours;

    // A result of an earlier release has none of these.
    Estimate goodput;  ///< The share that was such work, of the node-hours that were not idle.
    Estimate slowed;   ///< The share of those that slow nodes cost.
    Estimate slow_found;
    Estimate false_alarms;
    Estimate gain;        ///< In goodput, over no validation.
    Estimate gain_share;  ///< Of the full set's gain. Undefined unless that is measurably above 0.
    Estimate time_share;  ///< Of the full set's validation hours.
    Estimate protection;  ///< The share that it avoids, of the incidents that the full set avoids.
    std::string rule;     ///< What a baseline was tuned to, in words.
};

/// By how much the selector differs from another policy, seed by seed.
struct Advantage {
    std::string over;
    Estimate goodput;
    Estimate incidents;
    Estimate validation_hours;
};

/// One of the three figures that the SuperBench paper leads with.
struct HeadlineRatio {
    std::string name;
    Estimate ours;
    double paper = 0;
    bool is_share = false;  ///< From 0 to 1; otherwise a factor.
};

/// Whole suites on a share of the nodes each night, against a log of incidents.
struct NightReplay {
    std::size_t nights = 0;  ///< 0 if no log was replayed.
    std::size_t incidents = 0;
    double share = 0;   ///< Of the nodes, that each night may take.
    double spent = 0;   ///< Of the node-days, that the selector took, and so random choice too.
    Estimate selector;  ///< Incidents pre-empted.
    Estimate random;
    Estimate node_days;  ///< `spent`, with its interval.
    Estimate advantage;  ///< The selector's incidents over those of random choice.
};

/// What was simulated.
struct SimulationSetting {
    std::string scenario;
    std::string time;                  ///< When it was run, in ISO 8601.
    std::vector<std::string> sources;  ///< A sentence each on the jobs, the incidents and the risk model.
    std::size_t nodes = 0;
    double days = 0;
    std::size_t seeds = 0;
};

struct PolicyComparison : SimulationSetting {
    std::vector<PolicyOutcome> policies;
    std::vector<PolicyOutcome> trade_off;  ///< The selector, by rising threshold.
    std::vector<HeadlineRatio> ratios;
    NightReplay replay;
    std::vector<Advantage> advantages;
};

/// One setting of the selector, against no validation.
struct Candidate {
    double threshold = 0;
    double budget_node_hours = 0;  ///< A night.
    Estimate gain;                 ///< In goodput.
    Estimate validation_hours;
};

struct Recommendation : SimulationSetting {
    std::vector<Candidate> searched;

    /// The best of those, on as many seeds that had no part in choosing it.
    Candidate confirmed;
    Estimate goodput_without;    ///< On the same seeds: of no validation,
    Estimate gain_if_none_slow;  ///< and the gain that is left if no node ever turns slow.

    /// The section of the config file that it stands for. Empty if the gain is not measurably above 0.
    std::string config;
};

/// Goes wherever the paper's figures are shown.
inline constexpr std::string_view paper_caveat =
    "The paper's figures are from SuperBench (USENIX ATC 2024). Its traces are private, so this is not the "
    "same experiment.";

/// One JSON object, on one line. Reading throws `Error`.
[[nodiscard]] std::string comparison_to_json(const PolicyComparison& comparison);
[[nodiscard]] PolicyComparison parse_comparison(std::string_view json);
[[nodiscard]] std::string recommendation_to_json(const Recommendation& recommendation);

}  // namespace fleetvet::inline core
