#pragma once

// What is done to a held node to mend it.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"
#include "core/results/fault.hpp"

namespace fleetvet::inline core {

/// A device that a step is about. What is not known is empty.
struct RepairTarget {
    std::string device;
    std::string uuid;
    std::string serial;
    std::string address;  ///< "0000:9b:00.0"

    /// Where its Xids ended just before the step. A reset clears those, and no later one.
    std::string boot;
    Duration last_xid{};           ///< Since that boot.
    std::size_t xids_at_last = 0;  ///< How many have that very time; 0 if it had no Xid.

    /// "gpu3 (GPU-5f1c, 0000:9b:00.0)". Printable.
    [[nodiscard]] std::string describe() const;
};

/// What an agent finds on its node before a step.
struct Inspection {
    std::string boot;     ///< Changes with every boot; empty if the node does not tell.
    std::string in_use;   ///< Why the node's GPUs are not known to be free; empty if they are.
    std::string failure;  ///< Of a reset that it was told to make.
    std::vector<RepairTarget> gpus;
};

/// Reading throws `Error`.
[[nodiscard]] std::string to_json_text(const Inspection& inspection);
[[nodiscard]] std::string to_json_text(const std::vector<RepairTarget>& targets);
[[nodiscard]] Inspection parse_inspection(std::string_view json);
[[nodiscard]] std::vector<RepairTarget> parse_targets(std::string_view json);

/// One step on one node.
struct Repair {
    enum class State {
        deferred,   ///< It could not be made yet.
        refused,    ///< It must not be made on this node.
        begun,      ///< It is stored so before it is made.
        rebooting,  ///< The reboot was asked for, and the node is not back.
        done,
        failed,
        cut_short,  ///< It is not known to have been made.
    };
    static constexpr int state_count = static_cast<int>(State::cut_short) + 1;

    std::int64_t id = 0;
    std::string node;
    Action action = Action::none;  ///< Of a ticket, the one that the verdict advises.
    bool is_ticket = false;
    State state = State::deferred;
    std::string cause;   ///< The defect, in the verdict's words.
    std::string detail;  ///< Why it stands as it does.
    std::vector<RepairTarget> targets;
    std::string boot;              ///< The node's, before the step.
    Time evidence = unknown_time;  ///< Of the newest result that called for it, by the node's clock.
    Time began = unknown_time;
    Time deadline = unknown_time;  ///< Until then, a step that has not ended may still take effect.
    bool is_of_hold = true;        ///< The hold that it was made under still stands.

    [[nodiscard]] bool has_ended() const { return state != State::begun && state != State::rebooting; }
    [[nodiscard]] bool is(Action step) const { return !is_ticket && action == step; }

    /// Its key in the config: "reset-gpu", "ticket".
    [[nodiscard]] std::string_view name() const { return is_ticket ? "ticket" : to_string(action); }

    /// Its name and its targets: "reset-gpu of gpu3 (GPU-5f1c, 0000:9b:00.0)".
    [[nodiscard]] std::string describe() const;
};

[[nodiscard]] std::string_view to_string(Repair::State state);

}  // namespace fleetvet::inline core
