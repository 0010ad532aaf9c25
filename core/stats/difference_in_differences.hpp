#pragma once

// What a treatment did to the units that got it, less what happened to all units meanwhile.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/stats/t_test.hpp"

namespace fleetvet::inline core {

/// Fewer cannot outvote a faulty one.
inline constexpr std::size_t min_controls = 3;

struct Observation {
    static constexpr std::uint8_t neither = 2;

    double value = 0;
    std::uint32_t period = 0;     ///< Numbered in order of time. The cost is cubic in the highest.
    std::uint16_t treatment = 0;  ///< A unit is a control between periods in which this is the same.
    std::uint8_t side = neither;  ///< 0 or 1 under the two treatments that are compared.
};

/// A unit's observations: at most one a period, oldest first.
using UnitHistory = std::vector<Observation>;

[[nodiscard]] bool has_both_sides(const UnitHistory& unit);

struct ControlledDifference {
    /// For each unit that was on both sides while there were controls: its level on the first side, and its
    /// level on the second less the controls' change.
    std::array<std::vector<double>, 2> levels;

    Difference difference;  ///< Its interval carries the spread of those units and that of the controls.
    std::size_t controls = 0;
    double controls_change = 0;  ///< Over the same periods.
};

/// Fits `value = level of the unit under its treatment + effect of the period` by least squares, with errors
/// clustered by unit. So units may change in different periods or change back, may miss periods, and are
/// controls for each other before and after their own change. Where one or two units jump and the rest do
/// not, they get a new level. Nothing if most of the units that changed have too few controls.
[[nodiscard]] std::optional<ControlledDifference> difference_in_differences(
    std::span<const UnitHistory> units);

}  // namespace fleetvet::inline core
