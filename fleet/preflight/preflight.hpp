#pragma once

// Testing a job's nodes together before it starts, within a time limit. docs/reference/preflight.md is the
// manual.

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planning/plan.hpp"
#include "fleet/nightly/night_scan.hpp"
#include "fleet/policy/policy.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {

using Moment = platform::Deadline::Clock::time_point;

struct PreflightJob {
    RunSpec run_spec;  ///< Its suite has the benchmarks to choose from, and its window plays no part.
    Moment started;
    Duration within{};
    std::optional<std::size_t> pick;

    std::optional<NightScan> scan;  ///< As a night would have it.
    std::string why_no_scan;
    std::string collective;  ///< Its benchmark, or "none"; empty for the one that suits the nodes.

    JudgeOptions assessment;
    CoveragePrior prior;
    std::optional<Policy> policy;
    Duration policy_expires{};

    /// Of these nodes the job has only some GPUs, so they cannot give all that a policy expects.
    std::set<std::string> with_some_gpus;

    /// Optional. It gets all that the nodes have measured, in the end.
    std::function<void(const Record&)> on_record;
};

struct PreflightReport {
    Judgement judgement;              ///< Of every node that was asked about.
    std::vector<std::string> fit;     ///< Measured, and neither defective nor suspect. In natural order.
    std::vector<std::string> picked;  ///< The best of those; fewer than were asked for if there are no more.

    std::vector<std::string> benchmarks;  ///< Those that the time allowed, in the order in which they ran.
    std::vector<std::string> left_out;    ///< Those that it did not.
    std::vector<std::string> network;     ///< What was run between the nodes, in words.
    std::vector<std::string> warnings;
    bool interrupted = false;  ///< By a signal. No node is fit then.
};

/// `store` is private and empty. It returns within the limit whatever the nodes and the engine's clients do.
/// Throws `EngineError` if the engine answers nothing at all.
[[nodiscard]] PreflightReport run_preflight(history::Store& store, Launcher& launcher,
                                            const PreflightJob& job);

}  // namespace fleetvet::fleet
