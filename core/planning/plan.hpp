#pragma once

// What the selector learns from, and what it decides. docs/how-it-works/selector.md explains both.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"

namespace fleetvet::inline core {

/// One defect of one node, however many nights went on to show it.
struct FoundDefect {
    std::string node;
    Time time = unknown_time;
    std::vector<std::string> found_by;
    std::vector<std::string> ran;  ///< All that had the chance to find it, `found_by` included.
    std::string message;

    bool operator==(const FoundDefect&) const = default;
};

/// What one benchmark has cost and found.
struct BenchmarkYield {
    std::string benchmark;
    std::size_t runs = 0;  ///< On one node each, reruns included.
    Duration time{};       ///< Of all those runs.
    std::size_t defects = 0;
    std::size_t sole_defects = 0;  ///< Those that no other benchmark found.

    bool operator==(const BenchmarkYield&) const = default;
};

/// What is assumed of a benchmark until the site has its own figures.
struct BenchmarkPrior {
    std::string name;
    double finds = 0;  ///< The share of defects, from 0 to 1.
    Duration duration{};
};

struct CoveragePrior {
    std::vector<BenchmarkPrior> benchmarks;
    BenchmarkPrior unknown;  ///< For any other.
    double weight = 0;       ///< How many of the site's own defects it is worth.
};

struct PlanSettings {
    double threshold = 0.01;         ///< The chance of an incident that a job may run with.
    std::optional<Duration> budget;  ///< A night's node time. None is no limit.
    Duration max_age = std::chrono::days{30};
    double random_share = 0.05;                    ///< Of the budget.
    Duration lead = std::chrono::days{7};          ///< How long a defect shows before it is an incident.
    Duration overhead = std::chrono::seconds{30};  ///< Of taking a node at all.

    /// The share of incidents that benchmarks can find beforehand. None is learned from the site's own.
    std::optional<double> findable;

    /// What an incident costs each of the job's nodes: half of an hour between checkpoints, and a restart.
    Duration incident_loss = std::chrono::minutes{45};

    /// How often a node turns slow, and by how much on average, as GPUs of Longhorn did
    /// (docs/how-it-works/figures.md).
    Duration slow_every = std::chrono::days{240};
    double slowdown = 0.045;
};

/// Why a node is validated, the most pressing first. Up to `overdue` no budget or threshold overrides it.
enum class Why {
    defect,
    new_node,
    incident,
    upgraded,
    named,
    doubt,
    overdue,
    random,
    rotation,
    risk,
    skipped,
};

[[nodiscard]] std::string_view to_string(Why why);

struct NodePlan {
    std::string node;
    double probability = 0;               ///< Of an incident within the job, or within a day.
    std::vector<std::string> benchmarks;  ///< In the suite's order. None if the node is skipped.
    bool whole = false;                   ///< They are all of the suite.
    Duration cost{};
    Why why = Why::skipped;
    std::string reason;
    Time last_measured = unknown_time;  ///< The oldest of its benchmarks' latest results.
    Time next_due = unknown_time;       ///< At the latest, once this plan has been carried out.
};

/// One benchmark's part in a plan.
struct BenchmarkPlan {
    std::string benchmark;
    double coverage = 0;  ///< The share of defects that it finds alone.
    Duration duration{};
    bool timed = false;  ///< The duration is the site's own, and not the prior's.
    std::size_t nodes = 0;
};

struct Plan {
    Time time = unknown_time;
    std::vector<NodePlan> nodes;  ///< Every node that was asked about, in that order.
    std::vector<BenchmarkPlan> benchmarks;
    Duration cost{};                 ///< Node time, overheads included.
    Duration full_cost{};            ///< Of the whole suite on every node.
    std::size_t known_defects = 0;   ///< That the coverage was learned from, besides the prior.
    std::vector<std::string> notes;  ///< What the figures rest on.
    std::vector<std::string> warnings;
};

struct NightPlan : Plan {
    std::optional<Duration> budget;
    double expected_defects = 0;
    double findable_defects = 0;  ///< What the whole suite on every node would be expected to find.
};

enum class JobDecision {
    skip,          ///< The risk is under the threshold, and nothing is due.
    validate,      ///< The plan leaves it under.
    out_of_reach,  ///< No benchmarks can, so those are chosen that are worth their time.
};

[[nodiscard]] std::string_view to_string(JobDecision decision);

struct JobPlan : Plan {
    Duration duration{};
    double threshold = 0;
    double probability = 0;  ///< Of an incident on any of the nodes.
    double remaining = 0;    ///< The same, once the plan has been passed.
    double findable = 1;     ///< The share of incidents that it takes benchmarks to be able to find.
    JobDecision decision = JobDecision::skip;
    std::vector<std::string> chosen;  ///< For every node. Some get more, by need or by worth.
    bool exact = false;               ///< It reaches the threshold, and no cheaper choice does.
};

}  // namespace fleetvet::inline core
