#include "core/stats/difference_in_differences.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/stats/period_effects.hpp"

namespace fleetvet::inline core {
namespace {

/// A unit's observations on each side: their periods, and the levels of their spells.
struct UnitSides {
    std::array<std::vector<std::uint32_t>, 2> periods;
    std::array<std::vector<double>, 2> levels;

    [[nodiscard]] std::size_t fewest() const { return std::min(periods[0].size(), periods[1].size()); }
};

/// By unit, for those that have both sides in one group of periods. Of several groups, the fullest.
std::map<std::size_t, UnitSides> changed_units(const PeriodEffects& fit) {
    std::map<std::pair<std::size_t, std::size_t>, UnitSides> by_group;
    for (const Spell& spell : fit.spells) {
        const Observation& first = spell.observations.front();
        if (first.side == Observation::neither) continue;
        UnitSides& sides = by_group[{spell.unit, fit.groups[first.period]}];
        for (const Observation& one : spell.observations) sides.periods[first.side].push_back(one.period);
        sides.levels[first.side].resize(sides.periods[first.side].size(), spell.level(fit.effects));
    }
    std::map<std::size_t, UnitSides> changed;
    for (auto& [key, sides] : by_group) {
        if (sides.fewest() > 0 && sides.fewest() > changed[key.first].fewest())
            changed[key.first] = std::move(sides);
    }
    return changed;
}

/// The part of each unit in the controls' change, which is the periods' effects times `weights`.
struct Influence {
    std::vector<double> errors;     ///< What its residuals added.
    std::vector<double> leverages;  ///< Its share of the variance, were all units equally noisy.
    double variance = 0;            ///< Likewise, where an observation has a variance of 1.
};

Influence influence_on(const std::vector<double>& weights, const PeriodEffects& fit, std::size_t units) {
    Influence influence{std::vector<double>(units), std::vector<double>(units)};
    const std::vector<double> pulls = fit.solve(weights);
    const double total = std::inner_product(weights.begin(), weights.end(), pulls.begin(), 0.0);
    // The periods cancel where as many units change one way as the other.
    if (total < 1e-12) return influence;
    influence.variance = total;
    for (const Spell& spell : fit.spells) {
        const double level = spell.level(fit.effects);
        const double mean_pull = spell.mean_of(pulls);
        for (const Observation& one : spell.observations) {
            const double pull = pulls[one.period] - mean_pull;
            influence.errors[spell.unit] += pull * (one.value - level - fit.effects[one.period]);
            influence.leverages[spell.unit] += pull * pull / total;
        }
    }
    return influence;
}

/// With one change for all and no gaps, this is Welch's test of the units' changes against the controls'.
/// `own_variance` is the changed units' counterpart of `Influence::variance`.
Difference::Uncertainty uncertainty_from(double estimate, const std::vector<double>& own_errors,
                                         double changed, double own_variance, const Influence& controls) {
    double variance = 0;
    double of_changed = 0;
    double of_controls = 0;
    double concentration = 0;
    for (std::size_t unit = 0; unit < own_errors.size(); ++unit) {
        // Residuals are smaller than errors, as the fit has followed them.
        const double own = own_errors[unit] / std::sqrt(changed * (changed - 1));
        const double as_control =
            controls.errors[unit] / std::sqrt(std::max(1 - controls.leverages[unit], 0.01));
        variance += (own - as_control) * (own - as_control);
        of_changed += own * own;
        of_controls += as_control * as_control;
        concentration += controls.leverages[unit] * controls.leverages[unit];
    }
    const double controls_dof = concentration > 0 ? std::max(1 / concentration - 1, 1.0) : 1;
    // A few controls that happen to agree must not borrow the degrees of freedom of the many that changed.
    const double dof = std::min(welch_dof(of_changed, changed - 1, of_controls, controls_dof),
                                welch_dof(own_variance, changed - 1, controls.variance, controls_dof));
    return uncertainty_of(estimate, variance, dof);
}

/// The fit's rounding must not pass for a change in a metric that never varies.
double without_rounding(double value) {
    return std::abs(value) < 1e-10 ? 0 : value;
}

}  // namespace

bool has_both_sides(const UnitHistory& unit) {
    return std::ranges::count(unit, 0, &Observation::side) > 0 &&
           std::ranges::count(unit, 1, &Observation::side) > 0;
}

std::optional<ControlledDifference> difference_in_differences(std::span<const UnitHistory> units) {
    const PeriodEffects fit = fit_period_effects(units);
    const std::map<std::size_t, UnitSides> changed = changed_units(fit);
    if (changed.empty() || 2 * std::ssize(changed) < std::ranges::count_if(units, has_both_sides))
        return std::nullopt;

    ControlledDifference result;
    const auto count = static_cast<double>(changed.size());
    std::vector<double> weights(fit.effects.size());
    std::vector<double> own_errors(units.size());
    double own_variance = 0;
    for (const auto& [unit, sides] : changed) {
        double first_effect = 0;
        for (std::size_t side = 0; side < 2; ++side) {
            const double share = 1 / static_cast<double>(sides.periods[side].size());
            own_variance += share / (count * count);
            for (const std::uint32_t period : sides.periods[side]) {
                weights[period] += (side == 0 ? -share : share) / count;
                if (side == 0) first_effect += share * fit.effects[period];
            }
        }
        // A median would leave out a loss that comes late, or only now and then.
        const double first = moments_of(sides.levels[0]).mean;
        own_errors[unit] = without_rounding(moments_of(sides.levels[1]).mean - first);
        result.levels[0].push_back(first + first_effect);
        result.levels[1].push_back(first + first_effect + own_errors[unit]);
    }
    result.difference = paired_difference(result.levels[0], result.levels[1]);
    for (const auto& entry : changed) own_errors[entry.first] -= result.difference.estimate;

    const Influence influence = influence_on(weights, fit, units.size());
    if (changed.size() > 1)
        result.difference.uncertainty =
            uncertainty_from(result.difference.estimate, own_errors, count, own_variance, influence);
    result.controls_change =
        without_rounding(std::inner_product(weights.begin(), weights.end(), fit.effects.begin(), 0.0));
    // Where units miss periods, every unit has some slight weight.
    const double slight = std::ranges::max(influence.leverages) / 20;
    result.controls = static_cast<std::size_t>(
        std::ranges::count_if(influence.leverages, [&](double leverage) { return leverage > slight; }));
    return result;
}

}  // namespace fleetvet::inline core
