#pragma once

// The truth about a made-up fleet, which fleetvet can only measure.

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/suite/suite.hpp"
#include "core/base/random.hpp"
#include "core/results/record.hpp"

namespace fleetvet::life {

inline constexpr int gpus_per_node = 4;
/// No whole number of days, so that no result goes stale between two commands that should agree.
inline constexpr std::chrono::hours max_age{10 * 24 + 12};

/// What a benchmark measures, whatever it is called at the time. Faults show in the first two.
enum class Role { gemm, copy, disk };

/// Each is gross, so any run that meets it must not pass.
enum class FaultType {
    slow_gpu,
    slow_node,  ///< All of its GPUs alike, so that siblings show nothing.
    dead_gpu,   ///< It measures 0.
    failure,
    wrong_result,  ///< In about half of its runs.
    gpus_vanish,
    metric_vanishes,
    negative_time,
    stuck_gpu,  ///< Its record asks for a reset, which may not be enough.
};

struct Fault {
    FaultType type = FaultType::slow_gpu;
    Role role = Role::gemm;
    int gpu = 0;
    int shown_in = 0;            ///< The first command whose results showed it; 0 if none has.
    Action cure = Action::none;  ///< The mildest step that mends it, if any does.
};

struct Node {
    int serial = 0;
    std::string cohort;  ///< Empty for the fleet's.
    std::array<int, gpus_per_node> gpu_ids{};
    std::optional<Fault> fault;
    bool is_busy = false;
    bool is_silent = false;
    bool is_skipped = false;  ///< The operator has left it out of the nights, without a word to fleetvet.
    bool in_maintenance = false;
    bool is_retired = false;
    bool is_held_by_hand = false;
    Duration clock_error{};
    Time waived_until = unknown_time;
    std::map<Role, Time> measured;  ///< When a run last reached fleetvet.
    int nights_since_repair = 0;    ///< Whole ones in which nothing stood in the way of its release.
    bool has_job = false;           ///< One that began after it was measured.
    int boots = 0;
    int tickets = 0;  ///< In its present hold.
    int ticket_command = 0;
    bool may_repeat_ticket = false;  ///< A kill may have kept the last one from being stored as done.

    [[nodiscard]] bool is_asked() const { return !is_skipped && !in_maintenance && !is_retired; }
};

/// What is wrong with the whole fleet, and so with none of its nodes.
enum class Trouble { none, tool_fails, tool_reads_zero, slow_driver };

class World {
public:
    explicit World(std::uint64_t seed);

    std::string add_node();
    void replace_gpu(Node& node, int gpu);
    [[nodiscard]] agent::Suite suite() const;
    [[nodiscard]] std::optional<Role> role_of(const std::string& benchmark) const;

    /// What the benchmark prints on the node, as part of `command`.
    [[nodiscard]] std::vector<Record> run(const std::string& name, const std::string& benchmark, Time time,
                                          int command);

    /// Notes an event, and a broken promise.
    void tell(std::string event);
    void fail(std::string promise);

    Random random;
    const bool has_repairs;
    Random repair_random;  ///< Apart, so that a life without repairs stays as its seed has always had it.
    Time now;              ///< The true time.
    int day = 0;
    Duration controller_clock_error{};
    std::map<std::string, Node> nodes;
    std::map<Role, std::string> benchmarks{{Role::gemm, "gemm"}, {Role::copy, "copy"}};
    std::string cohort = "h100";
    int driver = 550;
    double level = 1;  ///< Of the fleet's speed under this driver.
    Trouble trouble = Trouble::none;
    bool is_level_known = false;        ///< A fall can show only once a whole night has measured the level.
    std::set<std::string> met_trouble;  ///< The sound nodes that have.
    std::vector<std::string> story;
    std::optional<std::string> failure;

private:
    [[nodiscard]] bool shows(Fault& fault, int command);

    int next_node_ = 1;
    int next_gpu_ = 1;
    std::uint64_t seed_;
};

}  // namespace fleetvet::life
