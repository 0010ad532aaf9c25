#pragma once

// What a node does next tonight. It is worked out anew from each judgement, so a node that was dropped
// for a fault that turns out to be the whole fleet's carries on.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/suite/suite.hpp"
#include "core/planning/night.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::fleet {

using Phases = std::vector<std::vector<std::string>>;

/// What `only` selects of the suite, by rising phase. With no `only`, each phase has the health watches too.
/// What loads a shared storage target follows the rest of its phase in one of its own, as nodes take turns.
[[nodiscard]] Phases phases_of(const agent::Suite& suite, const std::vector<std::string>& only);

/// The phases with only `benchmarks`, of which there is at least one, and the health watches.
[[nodiscard]] Phases part_of(Phases phases, const std::vector<std::string>& benchmarks);

/// A hard failure, or a defect that has repeated, that is the node's own: all that may hold it.
[[nodiscard]] bool is_certain_defect(const Finding& finding);

/// The benchmarks among `measured` that a second run could confirm or clear. A health counter grows only
/// under load, so its rerun is of all of them.
[[nodiscard]] std::vector<std::string> worth_rerunning(const NodeVerdict& verdict,
                                                       const std::vector<std::string>& measured);

/// The benchmarks whose results came in from `tasks`, each once.
[[nodiscard]] std::vector<std::string> measured_in(std::span<const Task> tasks);

/// `tasks` are the node's so far, all closed. `others_pending` says that more nodes are yet to report, who
/// may give it a fleet to be compared with; without one it repeats its runs to have a past of its own.
[[nodiscard]] std::optional<Task> next_task(const Phases& phases, std::span<const Task> tasks,
                                            const NodeVerdict& verdict, bool others_pending);

/// Says that `task` was not finished. That one `reason` stands for all that the node lacks.
void add_unfinished(NodeVerdict& verdict, const Task& task, std::string reason);

/// For a resumed night, whose first `inherited` tasks are an earlier controller's. Someone may have repaired
/// or broken the node since, so what would hold it, or free it if it `is_held`, is run again.
[[nodiscard]] std::optional<Task> renewal_task(std::span<const Task> tasks, std::size_t inherited,
                                               const NodeVerdict& verdict, bool is_held);

}  // namespace fleetvet::fleet
