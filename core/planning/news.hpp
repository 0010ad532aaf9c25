#pragma once

// What people are told of, and what is remembered so that they are told once.

#include <cstdint>
#include <set>
#include <string>

#include "core/verdicts/verdict.hpp"

namespace fleetvet::inline core {

/// Something that lasts. It is news when it begins, when it shows a new sign or a higher severity, and when
/// it ends. `kind`, `node` and `subject` identify it.
struct StandingFault {
    std::string
        kind;  ///< "defect", "fleet", "night", "engine"; or the audit log's "hold", "blocked", "failed".
    std::string node;
    std::string subject;     ///< For a fault of the fleet, what is blamed; for an action, what went wrong.
    std::string first_name;  ///< The node's when it began. A receiver that tracks it knows it by this.
    Verdict severity = Verdict::defective;
    std::set<std::string> signs;  ///< How it shows, with no figure that changes from night to night.
    std::string message;          ///< The latest.
    Action action = Action::none;
    Time since = unknown_time;
    bool is_sent = false;  ///< False if there was no receiver to tell.
};

struct NewsItem {
    enum class State {
        began,
        standing,  ///< It began before there was a receiver.
        ended,
        done,  ///< An action.
    };

    std::string kind;  ///< As a standing fault's, or any other word of the audit log.
    State state = State::began;
    std::string node;
    std::string subject;
    std::string verb;  ///< Its line reads "VERB NODE: MESSAGE".
    std::string message;
    Action action = Action::none;
    Time time = unknown_time;
};

/// A message that a receiver has not taken yet. It holds no URL or token.
struct OutboxEntry {
    std::int64_t id = 0;
    std::string receiver;  ///< "webhook" or "command".
    Time time = unknown_time;
    std::string title;
    std::string body;    ///< The plain JSON. Empty if only Alertmanager need hear of it.
    std::string alerts;  ///< What it adds to the standing faults for Alertmanager.
    std::int64_t attempts = 0;
    std::string error;          ///< Of the last attempt.
    bool is_set_aside = false;  ///< It was refused, and a later one was taken.
};

}  // namespace fleetvet::inline core
