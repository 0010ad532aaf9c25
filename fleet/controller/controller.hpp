#pragma once

// The measuring part of a night: from tasks to results in the store.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/remote/protocol.hpp"
#include "agent/suite/suite.hpp"
#include "core/planning/night.hpp"
#include "fleet/controller/night_judge.hpp"
#include "fleet/dispatch/dispatcher.hpp"
#include "fleet/dispatch/next_task.hpp"

namespace fleetvet::fleet {

struct NightProgress {
    std::size_t nodes = 0;
    std::size_t finished = 0;  ///< Nodes that have nothing to do at present.
    std::size_t running = 0;
    std::size_t waiting = 0;  ///< For the scheduler.
    std::size_t lost = 0;     ///< Among the finished: not free, unreachable or cut off.
};

/// Of an agent with a time limit, which learns from its pulse that the controller has gone.
inline constexpr std::chrono::milliseconds hurried_pulse{500};

/// Takes over the decisions of a run that has little time. Its calls come from the controller's thread.
class Pacer {
public:
    virtual ~Pacer() = default;

    /// How long a node may stand idle for a judgement while others are still measured.
    [[nodiscard]] virtual Duration patience() const = 0;

    /// The order is about to be sent. Its `timeout` is also that of the engine's client.
    virtual void amend(agent::TaskRequest& order) = 0;

    /// The records of a benchmark have come in.
    virtual void take(const ResultBatch& arrival) = 0;

    /// In place of `next_task`. It is asked about every idle node in every wave, as the last node may never
    /// end.
    [[nodiscard]] virtual std::optional<Task> next(const Phases& phases, std::span<const Task> tasks,
                                                   const NodeVerdict& verdict, bool others_pending) = 0;
};

/// What to measure, where and how.
struct RunSpec {
    std::vector<std::string> nodes;
    bool nodes_are_hosts = true;  ///< False where they all stand for this machine.
    agent::Suite suite;
    std::vector<std::string> only;
    std::map<std::string, std::vector<std::string>> parts;  ///< Nodes that have an `only` of their own.
    std::string cohort;
    std::string profile;
    std::string dir;
    std::string agent;  ///< The program's path on the nodes.
    DispatchLimits limits;

    /// Each is optional. The agents show their own progress if there is a `show`, which any thread may call.
    std::function<void(const NightProgress&)> on_progress;
    std::function<void(std::string_view line)> show;

    /// Optional. It is told how long each benchmark ran and in which boot, in the transaction that stores its
    /// results.
    std::function<void(const std::string& node, Duration took, const std::string& boot)> on_load;

    Pacer* pacer = nullptr;  ///< Optional.
    std::string spool;       ///< The name of the nodes' spool and its lock, if not the store's id.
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

/// Takes the nodes that are powered down out of `nodes`, unless the launcher is to wake them, and returns
/// them.
[[nodiscard]] std::vector<std::string> leave_asleep(Launcher& launcher, std::vector<std::string>& nodes);

/// What a report says of those.
inline constexpr const char* asleep_warning = "not measured: powered down, and left asleep without --wake";

}  // namespace fleetvet::fleet
