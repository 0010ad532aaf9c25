#pragma once

// What the fleet job keeps of its own work.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"

namespace fleetvet::inline core {

/// One fleet job, over however many starts of the controller it takes.
struct Night {
    std::int64_t id = 0;
    std::string signature;  ///< Equal for jobs that were asked for the same work.
    Time started = unknown_time;
    Time finished = unknown_time;
    bool is_retest = false;  ///< It was of a few of the fleet's nodes, and does not speak for the fleet.
};

/// Some benchmarks to be run on one node.
struct Task {
    enum class Purpose { phase, rerun, baseline };
    enum class State {
        open,
        done,
        not_free,  ///< The node could not be had.
        failed,    ///< It could not be reached, or its agent did not finish.
    };

    std::int64_t id = 0;
    std::string node;
    Purpose purpose = Purpose::phase;
    std::vector<std::string> benchmarks;
    std::vector<std::string> measured;  ///< Those whose results are in the store.
    State state = State::open;
    std::string detail;  ///< Why it was not done.

    /// Its benchmarks that are not yet `measured`.
    [[nodiscard]] std::vector<std::string> remaining() const;
};

/// What a retest must show to be gone.
struct HoldCause {
    enum class Kind { failure, speed, link };

    Kind kind = Kind::failure;
    std::string benchmark;

    bool operator==(const HoldCause&) const = default;
};

/// Every reason of ours starts with this, which is how our holds are told from anyone else's.
inline constexpr std::string_view hold_prefix = "fleetvet: ";

/// The start of the reason of a hold that a person asked for. No retest lifts it.
inline constexpr std::string_view manual_hold_prefix = "fleetvet: by hand: ";

/// A node that we have taken out of service.
struct Hold {
    std::string node;
    std::string engine;
    Time since = unknown_time;
    std::string reason;
    std::vector<HoldCause> causes;  ///< None if they are not known, as for a hold that a hook made.

    [[nodiscard]] bool is_manual() const { return reason.starts_with(manual_hold_prefix); }
};

/// One line of the audit log: a step of quarantine or of a repair, or what a person said of a node.
struct QuarantineAction {
    enum class Kind {
        hold,
        release,
        leave,    ///< Not ours to touch, or it flaps.
        blocked,  ///< The circuit breaker stopped a hold.
        adopt,    ///< The engine shows a hold of ours that the store lacked.
        forget,   ///< Someone else has lifted or taken over our hold.
        failed,   ///< The engine refused.
        waive,
        maintenance,
        retire,
        clear,
        rename,
        repair,  ///< A step that should mend the node begins.
        repair_done,
        repair_failed,  ///< Or it was cut short, or must not be made.
        repair_deferred,
        ticket,
    };
    static constexpr int kind_count = static_cast<int>(Kind::ticket) + 1;

    std::string node;
    Kind kind = Kind::hold;
    std::string reason;
    std::string evidence;
    std::string engine;
    Time time = unknown_time;  ///< Unknown for what was only planned.
    std::vector<HoldCause> causes;
};

[[nodiscard]] std::string_view to_string(QuarantineAction::Kind kind);

}  // namespace fleetvet::inline core
