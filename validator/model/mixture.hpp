#pragma once

// Finding the healthy devices among all, without labels.

#include <span>
#include <vector>

#include "core/verdicts/criteria.hpp"
#include "validator/index/threshold.hpp"

namespace fleetvet::validator {

/// Into rising order, with vector instructions where that pays.
void sort_levels(std::span<double> levels);

/// The center and spread of `sorted` without its outliers, which may be up to about a fifth of it.
/// Each level counts as `weight` independent devices.
[[nodiscard]] RobustFit fit_band(std::span<const double> sorted, double weight = 1);

struct Population {
    RobustFit healthy;
    RobustFit slower;  ///< Set only when there are two populations of about equal size.
};

/// As `fit_band`, but it first sets apart a distinct minority on either side, however near to half
/// that is. So it holds with a third of the devices faulty. Sorts `levels`, which is not empty.
[[nodiscard]] Population fit_population(std::span<double> levels, const Threshold& cut, double weight = 1);

}  // namespace fleetvet::validator
