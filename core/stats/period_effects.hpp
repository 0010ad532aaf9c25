#pragma once

// What moved all units at once, period by period: the two-way fit behind `difference_in_differences`.

#include <span>
#include <vector>

#include "core/stats/difference_in_differences.hpp"

namespace fleetvet::inline core {

/// Observations of one unit that share a level: one treatment, and no jump of its own between them.
struct Spell {
    std::size_t unit = 0;
    UnitHistory observations;

    /// The mean of `by_period` over its periods.
    [[nodiscard]] double mean_of(std::span<const double> by_period) const;

    /// Its mean value, less the periods' `effects`.
    [[nodiscard]] double level(std::span<const double> effects) const;
};

struct PeriodEffects {
    std::vector<Spell> spells;  ///< By unit. Every observation is in one.

    /// By period. Only effects of one group can be held against each other: controls link their periods.
    std::vector<std::size_t> groups;
    std::vector<double> effects;

    /// Solves the fit's normal equations for another right-hand side, which sums to 0 in each group.
    [[nodiscard]] std::vector<double> solve(std::vector<double> totals) const;

    std::vector<std::vector<double>> factors;  ///< The LU decomposition of those equations.
};

[[nodiscard]] PeriodEffects fit_period_effects(std::span<const UnitHistory> units);

}  // namespace fleetvet::inline core
