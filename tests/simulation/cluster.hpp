#pragma once

// The clock, the launcher and the scheduler that the real controller meets in a simulation.

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "fleet/launchers/drainer.hpp"
#include "fleet/launchers/launcher.hpp"
#include "fleet/settings.hpp"
#include "tests/simulation/repair_checks.hpp"
#include "tests/simulation/world.hpp"

namespace fleetvet::life {

/// Stands for SIGKILL. It is no `std::exception`, so that the product does not catch it.
struct Killed {};

/// For the threads on which agents and the site's commands run.
inline std::recursive_mutex world_mutex;

/// While one lives, it is the process's clock. It checks each hold and release as the scheduler is asked for
/// it.
class Cluster {
public:
    explicit Cluster(World& truth);
    Cluster(const Cluster&) = delete;
    Cluster& operator=(const Cluster&) = delete;
    ~Cluster();

    /// Given `kill_at`, the command dies at that step: a look at the clock, or either side of an action.
    void begin_command(std::optional<std::size_t> kill_at = std::nullopt);

    /// What a command that was killed had measured may never have been stored.
    void forget_command();

    [[nodiscard]] std::unique_ptr<fleet::Launcher> launcher();
    [[nodiscard]] std::unique_ptr<fleet::Drainer> drainer();
    [[nodiscard]] bool holds(const std::string& node) const {
        return drained.contains(node) && drained.at(node).ours;
    }

    /// The command dies at its next look at the clock.
    void kill_soon();

    void step();
    void hold(const std::string& name, const std::string& reason);
    void release(const std::string& name);

    World& world;
    const fleet::QuarantineLimits limits{.max_holds = 2, .max_share = 0.2};
    const bool can_be_asked;  ///< Else it is a site's pair of commands.
    std::map<std::string, fleet::EngineHold> drained;
    bool is_down = false;
    bool obeys_a_person = false;      ///< The command is one whose actions a person answers for.
    bool dies_in_action = false;      ///< Only actions count as steps.
    std::set<std::string> cut_short;  ///< Nodes whose action a kill has interrupted.
    std::deque<Time> recent_holds;
    int command = 0;
    RepairChecks repairs{*this};

private:
    void check_hold(const std::string& name);

    std::optional<std::size_t> steps_left_;
};

}  // namespace fleetvet::life
