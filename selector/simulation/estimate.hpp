#pragma once

// Means over seeds, with Student's 95% intervals. One value alone has no interval.

#include <span>

#include "core/planning/policy_comparison.hpp"

namespace fleetvet::selector {

/// Of values that are never negative.
[[nodiscard]] Estimate estimate_mean(std::span<const double> values);

/// The ratio of two means whose values come in pairs, by the delta method.
[[nodiscard]] Estimate estimate_ratio(std::span<const double> above, std::span<const double> below);

/// The mean of differences, which may have either sign.
[[nodiscard]] Estimate estimate_difference(std::span<const double> differences);

/// The ratio of two means whose values come in pairs and may have either sign, with Fieller's interval. It is
/// not a number unless the whole's own interval lies above 0.
[[nodiscard]] Estimate estimate_share(std::span<const double> part, std::span<const double> whole);

[[nodiscard]] Estimate reciprocal(const Estimate& estimate);

}  // namespace fleetvet::selector
