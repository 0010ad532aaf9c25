#pragma once

// Making the steps that should mend held nodes. docs/reference/repair.md gives the rules.

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fleet/controller/controller.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/repair/repair_plan.hpp"
#include "fleet/repair/site_steps.hpp"

namespace fleetvet::fleet {

struct RepairJob {
    RepairSettings settings;
    std::string launcher;  ///< Its name. If it is a scheduler it is asked for jobs, whatever holds the nodes.

    /// What shows that a node is the machine that the controller runs on.
    std::set<std::string> own_names;
    std::string own_boot;

    CommandRunner run = platform::run_process;  ///< Called on any thread.
};

/// Closes the steps that a killed controller left, and returns the lines that it has logged. A reboot may
/// still come, so that is left for a `Repairer` to wait for.
std::vector<QuarantineAction> close_cut_short(history::Store& store, const RepairSettings& settings);

/// Each step is stored before it is made, and each change of it goes into the audit log with it. The caller
/// holds the store's controller lock, and all that is given must outlive this. Functions throw `EngineError`
/// if the engine cannot say whom it holds; what has begun is then taken up by the next night.
class Repairer {
public:
    Repairer(history::Store& store, Launcher& launcher, Quarantine& quarantine,
             const QuarantineSettings& holding, const RunSpec& run_spec, const RepairJob& job,
             std::vector<QuarantineAction>& log);

    /// Learns what a night or a retest has shown. Only nodes that it has been told of are repaired.
    void take(const Judgement& judgement, const RunEvidence& tonight);

    /// Logs the first step of each node that the log's planned holds would leave held, and makes none.
    void show();

    /// Makes the next step of each node that has one, all together, and returns the nodes that are ready for
    /// a retest. Nothing once no node has a step left tonight.
    [[nodiscard]] std::optional<std::vector<std::string>> step();

    /// The nodes whose ladder has ended with no `ticket` command to tell of it, and why each needs a person.
    [[nodiscard]] const std::map<std::string, std::string>& unreported() const { return unreported_; }

private:
    using Clock = std::chrono::steady_clock;

    struct Attempt {
        Repair step;
        Clock::time_point gives_up;
        std::string obstacle;  ///< Why it cannot go on yet, by an engine's word.
        std::string trouble;   ///< The same by the last inspection.
        std::optional<Inspection> found;
        Clock::time_point inspected;
        std::string failure;  ///< Of the command of a reboot that may be under way all the same.
    };

    [[nodiscard]] std::vector<Repair> plan(const QuarantineState& state, const std::set<std::string>& held);
    [[nodiscard]] std::set<std::string> held_by_us();
    [[nodiscard]] bool is_own_host(const std::string& node, const std::string& boot) const;
    [[nodiscard]] std::optional<Repair::State> objection(Repair& step, std::span<const Repair> log) const;

    void ask_engines();
    [[nodiscard]] bool inspect();
    bool inspect_those(const std::function<bool(const Attempt&)>& is_due);
    void see_reboots_through();
    [[nodiscard]] std::vector<Repair> begin_ready();
    void make(std::vector<Repair> steps);
    void give_up_late();

    void note(Repair& step, Repair::State state, std::string detail);
    void conclude(Repair& step, const std::string& failure, const std::string& remark = {});
    void await_reboot(const Repair& step);
    void doubt_reboot(Repair& step, const std::string& failure);
    [[nodiscard]] bool shows_boots(const Repair& step) const;
    void end_attempts(const std::function<bool(Attempt&)>& ends);

    history::Store& store_;
    Launcher& launcher_;
    Quarantine& quarantine_;
    const QuarantineSettings& holding_;
    const RunSpec& run_spec_;
    const RepairJob& job_;
    const RepairSettings& settings_;
    std::vector<QuarantineAction>& log_;

    std::map<std::string, Diagnosis> diagnoses_;
    std::set<std::string> left_;  // for another night
    std::vector<Attempt> attempts_;
    std::vector<std::string> mended_;
    std::map<std::string, std::string> unreported_;
    bool has_scheduler_ = false;
};

}  // namespace fleetvet::fleet
