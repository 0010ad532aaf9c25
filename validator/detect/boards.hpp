#pragma once

// What a node's records tell of its GPUs besides their speed: which parts they are, and how they are set up.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Whatever no record tells is empty.
struct Board {
    std::string device_id;
    std::string serial;
    std::string address;
    std::optional<double> power_limit_watts;
    std::optional<double> pcie_generation;  ///< What its slot allows, or else what it runs at.
};

[[nodiscard]] bool is_power_limit(std::string_view metric, std::string_view unit);

/// By device, from the newest records of the parts that are in the node now.
using Boards = std::map<std::string, Board>;
[[nodiscard]] Boards boards_of(const FleetIndex::Node& node);

/// The median power limit of each cohort's GPUs; 0 where none is known.
[[nodiscard]] std::vector<double> usual_power_limits(const FleetIndex& fleet);

/// Gives each bad finding of a device its part's id and serial. One that a low power limit explains is told
/// so. `usual_watts` is the cohort's limit.
void name_parts(const FleetIndex::Node& node, double usual_watts, std::span<Finding> findings);

}  // namespace fleetvet::validator
