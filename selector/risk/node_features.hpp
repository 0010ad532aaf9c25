#pragma once

#include <array>
#include <map>
#include <string>

#include "core/planning/incident.hpp"

namespace fleetvet::selector {

[[nodiscard]] inline double in_days(Duration duration) {
    return std::chrono::duration<double, std::chrono::days::period>(duration).count();
}

/// The times over which an incident is forgotten, from 90 minutes to two months in steps of four.
inline constexpr std::array fading_days{0.0625, 0.25, 1.0, 4.0, 16.0, 64.0};

/// All that a risk model may know of a node. It is told of events as they happen, in order of time, so it
/// cannot hold anything from the future.
struct NodeFeatures {
    /// A node that has never failed, in service and watched from `since`.
    [[nodiscard]] static NodeFeatures fresh(Time since) { return {.changed = since, .counted_to = since}; }

    /// Does nothing to a node that is down.
    void fail(Time time, const std::string& category = "");

    /// Does nothing to a node that is in service.
    void repair(Time time);

    /// Says whether an incident would be heard of from `time` on.
    void watch(Time time, bool is_watched);

    /// The days up to `time` for which it was in service and watched.
    [[nodiscard]] double days_served(Time time) const;

    Time changed = unknown_time;  ///< When it last failed or was repaired, or else was first watched.
    bool down = false;
    std::size_t incidents = 0;
    std::map<std::string, std::size_t> categories;  ///< Its incidents by category.
    std::string last_category;
    double days_to_last_incident = 0;  ///< Served in all, before it.
    double last_up_days = 0;           ///< From the repair before it.
    double last_down_days = 0;         ///< Of the last repair that has ended.
    HealthSignal sign;

    /// Its incidents as of `changed`, each faded since its repair by a factor of e in each of `fading_days`.
    std::array<double, fading_days.size()> recent{};

    /// What evidence from outside the log multiplies any model's hazard by.
    double hazard_ratio = 1;

    bool watched = true;
    Time counted_to = unknown_time;
    double days_counted = 0;
};

}  // namespace fleetvet::selector
