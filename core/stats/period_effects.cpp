#include "core/stats/period_effects.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/stats/ecdf.hpp"

namespace fleetvet::inline core {
namespace {

/// Of every unit, the observations under each treatment.
std::vector<Spell> by_treatment(std::span<const UnitHistory> units) {
    std::vector<Spell> spells;
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
        std::map<std::uint16_t, UnitHistory> own;
        for (const Observation& one : units[unit]) own[one.treatment].push_back(one);
        for (auto& entry : own) spells.push_back({unit, std::move(entry.second)});
    }
    return spells;
}

/// How the units that had one treatment in two periods moved between them.
struct Step {
    std::vector<double> moves;
    double median = 0;
    double spread = 0;  ///< The median distance from it.
};
using Steps = std::map<std::pair<std::uint32_t, std::uint32_t>, Step>;

/// For each two periods that follow each other in some spell, and have enough controls.
Steps steps_of(const std::vector<Spell>& spells, std::size_t periods) {
    Steps steps;
    std::vector<std::vector<double>> values(periods, std::vector<double>(spells.size(), NAN));
    for (std::size_t spell = 0; spell < spells.size(); ++spell) {
        const UnitHistory& own = spells[spell].observations;
        for (std::size_t i = 0; i < own.size(); ++i) {
            values[own[i].period][spell] = own[i].value;
            if (i > 0) steps.try_emplace({own[i - 1].period, own[i].period});
        }
    }
    for (auto& [ends, step] : steps) {
        for (std::size_t spell = 0; spell < spells.size(); ++spell) {
            const double move = values[ends.second][spell] - values[ends.first][spell];
            if (!std::isnan(move)) step.moves.push_back(move);
        }
        step.median = median_of(step.moves);
        std::vector<double> distances = step.moves;
        for (double& move : distances) move = std::abs(move - step.median);
        step.spread = median_of(distances);
    }
    std::erase_if(steps, [](const auto& entry) { return entry.second.moves.size() < min_controls; });
    return steps;
}

bool is_lone_jump(double move, const Step& step, double usual_spread) {
    // Six standard deviations, which noise does not reach.
    constexpr double gross_spreads = 9;
    // More than this is something that happens to units, so it has happened to the treated ones too.
    constexpr std::ptrdiff_t max_lone = 2;
    constexpr double rounding = 1e-9;
    const double gross = gross_spreads * std::max(step.spread, usual_spread) + rounding;
    const double sign = move < step.median ? -1 : 1;
    const auto is_gross = [&](double other) { return sign * (other - step.median) > gross; };
    return is_gross(move) && std::ranges::count_if(step.moves, is_gross) <= max_lone;
}

/// Ends a spell where it jumps alone, or where too few others show whether it does.
std::vector<Spell> cut_at_jumps(const std::vector<Spell>& whole, std::size_t periods) {
    const Steps steps = steps_of(whole, periods);
    std::vector<double> spreads;
    for (const auto& entry : steps) spreads.push_back(entry.second.spread);
    const double usual_spread = spreads.empty() ? 0 : median_of(spreads);
    std::vector<Spell> spells;
    for (const auto& [unit, own] : whole) {
        for (std::size_t i = 0; i < own.size(); ++i) {
            const auto step = i == 0 ? steps.end() : steps.find({own[i - 1].period, own[i].period});
            if (step == steps.end() ||
                is_lone_jump(own[i].value - own[i - 1].value, step->second, usual_spread))
                spells.push_back({unit, {}});
            spells.back().observations.push_back(own[i]);
        }
    }
    return spells;
}

/// Without pivoting, as the matrix is positive definite.
void decompose(std::vector<std::vector<double>>& matrix) {
    for (std::size_t pivot = 0; pivot < matrix.size(); ++pivot) {
        for (std::size_t row = pivot + 1; row < matrix.size(); ++row) {
            const double factor = matrix[row][pivot] /= matrix[pivot][pivot];
            for (std::size_t column = pivot + 1; column < matrix.size(); ++column)
                matrix[row][column] -= factor * matrix[pivot][column];
        }
    }
}

}  // namespace

double Spell::mean_of(std::span<const double> by_period) const {
    double sum = 0;
    for (const Observation& one : observations) sum += by_period[one.period];
    return sum / static_cast<double>(observations.size());
}

double Spell::level(std::span<const double> effects) const {
    double sum = 0;
    for (const Observation& one : observations) sum += one.value - effects[one.period];
    return sum / static_cast<double>(observations.size());
}

std::vector<double> PeriodEffects::solve(std::vector<double> totals) const {
    for (std::size_t row = 0; row < totals.size(); ++row) {
        for (std::size_t column = 0; column < row; ++column)
            totals[row] -= factors[row][column] * totals[column];
    }
    for (std::size_t row = totals.size(); row-- > 0;) {
        for (std::size_t column = row + 1; column < totals.size(); ++column)
            totals[row] -= factors[row][column] * totals[column];
        totals[row] /= factors[row][row];
    }
    return totals;
}

PeriodEffects fit_period_effects(std::span<const UnitHistory> units) {
    std::size_t periods = 0;
    for (const UnitHistory& unit : units) {
        if (!unit.empty()) periods = std::max<std::size_t>(periods, unit.back().period + 1);
    }
    const std::vector<double> zeros(periods);
    PeriodEffects fit{cut_at_jumps(by_treatment(units), periods), std::vector<std::size_t>(periods), zeros,
                      std::vector(periods, zeros)};
    std::iota(fit.groups.begin(), fit.groups.end(), 0);
    std::vector<double> totals = zeros;
    for (const Spell& spell : fit.spells) {
        const double mean = spell.level(zeros);
        const double share = 1 / static_cast<double>(spell.observations.size());
        const std::size_t group = fit.groups[spell.observations.front().period];
        for (const Observation& one : spell.observations) {
            totals[one.period] += one.value - mean;
            std::vector<double>& row = fit.factors[one.period];
            row[one.period] += 1;
            for (const Observation& other : spell.observations) row[other.period] -= share;
            if (const std::size_t own = fit.groups[one.period]; own != group)
                std::ranges::replace(fit.groups, own, group);
        }
    }
    // Effects are known only up to a constant in each group. This sets that of one period to 0.
    for (std::size_t period = 0; period < periods; ++period) {
        if (fit.groups[period] == period) fit.factors[period][period] += 1;
    }
    decompose(fit.factors);
    fit.effects = fit.solve(std::move(totals));
    return fit;
}

}  // namespace fleetvet::inline core
