#pragma once

// What people have said about nodes, with `fleetvet node`.

#include <map>
#include <string>
#include <vector>

#include "core/verdicts/verdict.hpp"

namespace fleetvet::inline core {

/// A known slowness that is accepted, up to a limit and until a time.
struct Waiver {
    std::string node;       ///< Empty for every node of `cohort`.
    std::string benchmark;  ///< "benchmark" or "benchmark/metric", with `*` for any characters.
    std::string device;     ///< Empty for all.
    double down_to = 0;     ///< 0.12 accepts a deviation of up to 12%.
    Time until = Time::max();
    std::string reason;
    std::string cohort;

    [[nodiscard]] bool covers(const NodeVerdict& of, const Finding& finding) const;
};

struct Roster {
    struct Absence {
        Service state = Service::maintenance;
        Time since = unknown_time;
        std::string reason;
    };

    std::map<std::string, Absence> absent;
    std::vector<Waiver> waivers;

    /// When a person last vouched for a node.
    std::map<std::string, Time> cleared;

    struct Renaming {
        std::string from;
        std::string to;
        Time time = unknown_time;
    };
    std::vector<Renaming> renamings;  ///< Oldest first.

    /// Of the node that had `name` at that time. Old names live on in the results of a node's partners.
    [[nodiscard]] std::string present_name(std::string name, Time time) const;

    [[nodiscard]] Service service_of(const std::string& node) const;
    [[nodiscard]] bool has_cleared(const std::string& node, Time time) const;
};

}  // namespace fleetvet::inline core
