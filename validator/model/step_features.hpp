#pragma once

// What a sample's steps show beyond its median. All of it is relative to the sample itself, so it is
// far tighter across a fleet than the medians are.

#include <optional>
#include <span>
#include <vector>

#include "core/verdicts/criteria.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/index/threshold.hpp"

namespace fleetvet::validator {

/// The level of the step that one in twenty is worse than (at least the second worst), less the
/// median's. Nothing for under 10 steps.
[[nodiscard]] std::optional<double> tail_of(std::span<const double> steps, double median, const Scale& scale);

/// The median level of the last quarter, less that of the first half. Nothing for under 20 steps.
[[nodiscard]] std::optional<double> sag_of(std::span<const double> steps, const Scale& scale);

/// The share of the steps that lie in the slow end of the criterion's CDF, once the two medians are aligned.
/// Nothing for under 20 steps.
[[nodiscard]] std::optional<double> slow_share_of(std::span<const double> steps, double median,
                                                  const Criterion& criterion, const Threshold& cut);

/// The steps of a sample that lie beyond the criterion's healthy tail.
struct SlowSteps {
    std::vector<std::size_t> places;  ///< In the run, rising.
    std::size_t of_steps = 0;

    [[nodiscard]] double share() const {
        return static_cast<double>(places.size()) / static_cast<double>(of_steps);
    }

    /// How many unbroken stretches they form.
    [[nodiscard]] std::size_t stretches() const;

    /// More than scattered hiccups come to: about one step in ten.
    [[nodiscard]] bool are_many() const;

    /// Several in a row, after which the run recovers.
    [[nodiscard]] bool is_one_burst() const;
};

[[nodiscard]] SlowSteps find_slow_steps(std::span<const double> steps, double median,
                                        const Criterion& criterion, const Threshold& cut);

struct ShapeFault {
    Symptom symptom = Symptom::stutter;  ///< Or `sag`.
    double level = 0;                    ///< Of the slow steps.
    double reference = 0;                ///< What it should have been.
    std::size_t slow_steps = 0;          ///< Of a stutter.

    /// Of so few steps that hiccups could explain it once, but not in two runs in a row.
    bool needs_repeat = false;

    /// A passing disturbance could give the same: the slow steps are mild, or come in a few stretches.
    bool may_pass = false;
};

[[nodiscard]] std::optional<ShapeFault> find_shape_fault(std::span<const double> steps, double median,
                                                         const Criterion& criterion, const Threshold& cut);

}  // namespace fleetvet::validator
