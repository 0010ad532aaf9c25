#pragma once

// The measuring part of a night: from tasks to results in the store.

#include <map>
#include <string>
#include <vector>

#include "agent/remote/protocol.hpp"
#include "core/planning/night.hpp"
#include "fleet/controller/night_judge.hpp"
#include "fleet/controller/run_spec.hpp"
#include "fleet/dispatch/next_task.hpp"

namespace fleetvet::fleet {

/// Makes the decisions of a run. As it stands it makes those of a night; a run that has little time overrides
/// them. Its calls come from the controller's thread.
class Pacer {
public:
    virtual ~Pacer() = default;

    /// How long a node may stand idle for a judgement while others are still measured. The controller waits
    /// longer for a fleet so large that judging would take over a tenth of its time.
    [[nodiscard]] virtual Duration patience() const { return std::chrono::seconds{30}; }

    /// Whether the last node may never end. Every wave then judges everyone, and none is the final one.
    [[nodiscard]] virtual bool has_deadline() const { return false; }

    /// The request is about to be sent. Its `timeout` is also that of the engine's client.
    virtual void amend(agent::TaskRequest& /*request*/) {}

    /// The records of a benchmark have come in.
    virtual void take(const ResultBatch& /*arrival*/) {}

    [[nodiscard]] virtual std::optional<Task> next(const Phases& phases, std::span<const Task> tasks,
                                                   const NodeVerdict& verdict, bool others_pending) {
        return next_task(phases, tasks, verdict, others_pending);
    }
};

struct RunResults {
    std::map<std::string, std::vector<Task>> tasks;  ///< By node, oldest first.
    std::map<std::string, std::size_t> inherited;    ///< How many of them an earlier controller began.
    std::map<std::string, std::vector<std::string>> warnings;  ///< Each with the nodes that it is about.
    bool interrupted = false;
};

/// Runs, or resumes, the tasks of `night` until no node has another. No node waits for the slowest:
/// those that have reported are judged in waves, and go on to a rerun or their next phase. It ends with a
/// judgement of everyone that leaves nothing to rerun.
[[nodiscard]] RunResults measure_fleet(NightJudge& judge, Launcher& launcher, const Night& night,
                                       const RunSpec& run_spec);
[[nodiscard]] RunResults measure_fleet(NightJudge& judge, Launcher& launcher, const Night& night,
                                       const RunSpec& run_spec, Pacer& pacer);

/// Takes the nodes that are powered down out of `nodes`, unless the launcher is to wake them, and returns
/// them.
[[nodiscard]] std::vector<std::string> leave_asleep(Launcher& launcher, std::vector<std::string>& nodes);

/// What a report says of those.
inline constexpr const char* asleep_warning = "not measured: powered down, and left asleep without --wake";

}  // namespace fleetvet::fleet
