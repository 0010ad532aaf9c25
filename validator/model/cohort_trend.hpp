#pragma once

// How a cohort has moved over the nights, on one metric.

#include <span>
#include <vector>

#include "validator/model/device_series.hpp"
#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

struct CohortTrend {
    struct Moment {
        double day = 0;
        double level = 0;  ///< The cohort's, less its level now.
        Time time = unknown_time;
    };

    /// Oldest first. Empty if too few nodes have a past to speak for the cohort.
    std::vector<Moment> moments;

    /// The trail's levels with the cohort's movement taken out.
    [[nodiscard]] std::vector<double> own_levels(const DeviceSeries& device_series) const;
};

/// What a device's latest level is held against: its early results, or all its earlier ones if those
/// are better. So a decline never becomes the norm, and a repair raises the bar.
struct Baseline {
    double level = 0;
    double variance = 0;  ///< As a multiple of one result's.
};

/// As a multiple of one result's.
[[nodiscard]] double variance_of_median(std::size_t results);

/// For the `recent` last of `levels`, which has more than those.
[[nodiscard]] Baseline baseline_of(std::span<const double> levels, std::size_t recent);

/// False only if the latest level is at most `depth` below the baseline. It takes no median, and so is quick.
[[nodiscard]] bool may_have_fallen(std::span<const double> levels, double depth);

/// `all_series` are of one column, in order of node, from a panel in which `panel_nodes` have that column.
[[nodiscard]] CohortTrend fit_trend(std::span<const DeviceSeries* const> all_series, std::size_t panel_nodes);

/// The cohort's loss since `accepted_at`, or else its gain in the last week, if either is beyond chance.
[[nodiscard]] std::optional<Change> change_in(const CohortTrend& timeline,
                                              std::span<const DeviceSeries* const> all_series, double noise,
                                              Time accepted_at, const Threshold& cut);

/// Each piece of software at the version that most of `snapshots` name.
[[nodiscard]] Versions usual_versions(std::span<const Snapshot* const> snapshots);

}  // namespace fleetvet::validator
