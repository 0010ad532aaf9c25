#pragma once

// How far a track must lie from its past, its fleet or its siblings to count. All are in levels.

#include "validator/model/history_model.hpp"

namespace fleetvet::validator {

/// The limits for one track, or for a usual one with so many results.
struct Contrasts {
    const TrackFit& fit;
    Threshold cut;
    double noise = fit.noise.spread;  ///< The device's own.

    /// Below the baseline, for each of the last `repeats` results.
    [[nodiscard]] double fall(std::size_t repeats, const Baseline& baseline) const;

    /// Below the baseline, for the latest result to be worth a rerun.
    [[nodiscard]] double doubt(const Baseline& baseline) const;

    /// Below the fleet or the siblings, for the median of so many `results`.
    [[nodiscard]] double lag(std::size_t results) const;
};

[[nodiscard]] Contrasts contrasts_of(const Track& track, const TrackFit& fit, const Threshold& cut);

}  // namespace fleetvet::validator
