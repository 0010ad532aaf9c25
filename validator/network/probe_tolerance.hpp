#pragma once

// How far below its like a probe may fall by chance.

#include <vector>

#include "validator/index/threshold.hpp"

namespace fleetvet::validator {

/// From so many probes, their spread is known.
inline constexpr std::size_t many_probes = 20;

/// Adds the gaps between all of some 100 values, taken evenly.
void add_gaps(const std::vector<double>& values, std::vector<double>& gaps);

/// Rousseeuw and Croux's Qn, which holds up where half of the values are off together.
[[nodiscard]] double spread_in(std::vector<double> gaps);
[[nodiscard]] double spread_of(const std::vector<double>& values);

struct ProbeTolerance {
    const Threshold& threshold;
    Scale scale;
    bool is_latency = false;

    /// For a spread that was taken from `count` probes.
    [[nodiscard]] double for_spread(double spread, std::size_t count) const;

    /// Faults widen any spread but that of the better half, so it picks the losses that count.
    [[nodiscard]] double of_losses(const std::vector<double>& losses) const;
};

}  // namespace fleetvet::validator
