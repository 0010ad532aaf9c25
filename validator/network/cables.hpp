#pragma once

// The fabric's cables, and what its own tools hold against each. docs/how-it-works/network-blame.md gives the
// rules.

#include <string>
#include <vector>

#include "core/network/fabric.hpp"

namespace fleetvet::validator {

struct Cable {
    FabricPort near;  ///< A switch's, if either end is. Every end has a name, if only its GUID.
    FabricPort far;   ///< Its number is 0 if no survey has shown it.

    std::vector<std::string> faults;  ///< Each as a clause: "it is down (Polling)".
    bool may_be_harmless = false;     ///< A host that was switched off or rebooted would explain them all.

    [[nodiscard]] bool joins_switches() const { return near.is_switch && far.is_switch; }
};

/// "leaf1 port 3", "gpu03 mlx5_1".
[[nodiscard]] std::string port_phrase(const FabricPort& port);

/// Each cable once, with the ends that it last had. Nothing that was seen before `fresh_since` makes a fault.
[[nodiscard]] std::vector<Cable> find_cables(const FabricHistory& fabric, Time fresh_since);

}  // namespace fleetvet::validator
