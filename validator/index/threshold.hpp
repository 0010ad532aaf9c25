#pragma once

#include "core/verdicts/criteria.hpp"

namespace fleetvet::validator {

/// How far from healthy a result must lie to be a finding. It grows with the number of results that a
/// node has, so that a healthy node is rarely flagged whether it has one or thousands.
class Threshold {
public:
    Threshold(double results_per_node, double min_deviation);

    /// The chance that one test flags a healthy result, and the same in standard deviations.
    [[nodiscard]] double chance() const { return chance_; }
    [[nodiscard]] double sigmas() const { return sigmas_; }
    [[nodiscard]] double min_deviation() const { return min_deviation_; }

    /// The same with `factor` times the chance.
    [[nodiscard]] Threshold with_chance(double factor) const;

    /// The same with `share` of the least deviation.
    [[nodiscard]] Threshold with_floor(double share) const;

    /// How far below the band's center a level may lie. It widens for a band that rests on few
    /// devices, but not beyond what is gross for a metric whose spread is `plausible_spread`.
    [[nodiscard]] double tolerance(const RobustFit& band, double plausible_spread = usual_spread) const;

    /// Among a few noisy devices the tolerance can grow to hide anything, but half the speed is never health.
    /// This is that loss in levels, or infinity where the band's spread is known well enough.
    [[nodiscard]] double gross_loss(const Scale& scale, const RobustFit& band) const;

    /// How far the center of `count` devices may move by chance.
    [[nodiscard]] double center_tolerance(double spread, double count) const;

    /// The spread between healthy GPUs on GEMM, which is among the widest of real metrics.
    static constexpr double usual_spread = 0.017;

private:
    double chance_;
    double sigmas_;
    double min_deviation_;
};

/// The chance of at least `count` events where `mean` are expected. `count` need not be whole.
[[nodiscard]] double poisson_tail(double count, double mean);

}  // namespace fleetvet::validator
