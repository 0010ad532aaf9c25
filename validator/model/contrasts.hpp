#pragma once

// How far a track must lie from its past, its fleet or its siblings to count. All are in levels.

#include "validator/model/history_model.hpp"

namespace fleetvet::validator {

class Contrasts {
public:
    /// For a device of the usual noise, on a track of so many `metrics`.
    Contrasts(const TrackFit& fit, const Threshold& cut, std::size_t metrics = 1);
    Contrasts(const TrackFit& fit, const Threshold& cut, const Track& track);

    /// Below the baseline, for each of the last `repeats` results.
    [[nodiscard]] double fall(std::size_t repeats, const Baseline& baseline) const;

    /// Below the baseline, for the latest result to be worth a rerun.
    [[nodiscard]] double doubt(const Baseline& baseline) const;

    /// Below the fleet or the siblings, for the median of so many `results`.
    [[nodiscard]] double lag(std::size_t results) const;

private:
    const TrackFit& fit_;
    Threshold cut_;
    double noise_;
};

/// The median of fewer results follows a single lucky or unlucky one, so small gaps to it mean nothing.
inline constexpr std::size_t min_baseline = 3;

/// A first fall this deep is at least suspect, however the cohort dips.
inline constexpr double max_dip = 0.17;

/// How deep a first fall may be and still be only a dip, where the `deepest_dip` seen has passed.
[[nodiscard]] inline double passing_depth(double deepest_dip) {
    return std::min(1.25 * deepest_dip, max_dip);
}

/// Of the column, unless it has no criterion or is no speed. `model` is null if there is no past.
[[nodiscard]] std::optional<Sensitivity> sensitivity_of(const FleetIndex& fleet, std::uint32_t column,
                                                        const MetricState& state, const HistoryModel* model);

}  // namespace fleetvet::validator
