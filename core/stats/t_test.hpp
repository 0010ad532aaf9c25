#pragma once

// The difference between two means, by Student's t.

#include <optional>
#include <span>

namespace fleetvet::inline core {

struct Difference {
    struct Uncertainty {
        double low = 0;  ///< With `high`, the 95% interval.
        double high = 0;
        double p_value = 1;  ///< Two-sided.
        double standard_error = 0;
        double dof = 1;
    };

    double estimate = 0;                     ///< The second mean less the first.
    std::optional<Uncertainty> uncertainty;  ///< It takes two values on each side.
    std::optional<double> effect_size;       ///< Hedges' g, where the values vary at all.
};

[[nodiscard]] Difference::Uncertainty uncertainty_of(double estimate, double variance, double degrees);

/// The degrees of freedom of a sum of two estimated variances, by Welch and Satterthwaite.
[[nodiscard]] double welch_dof(double first, double first_dof, double second, double second_dof);

/// `first[i]` and `second[i]` are of one unit. Neither is empty.
[[nodiscard]] Difference paired_difference(std::span<const double> first, std::span<const double> second);

/// Welch's, so the two may differ in size and in spread. Neither is empty.
[[nodiscard]] Difference unpaired_difference(std::span<const double> first, std::span<const double> second);

struct Moments {
    double count = 0;
    double mean = 0;
    double variance = 0;  ///< Unbiased; 0 for one value.
};

[[nodiscard]] Moments moments_of(std::span<const double> values);

}  // namespace fleetvet::inline core
