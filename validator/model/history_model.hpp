#pragma once

// level = cohort(time) + slot + node(time) + device + noise. A track is a device's results with the first two
// terms taken out, or the first three. What is left of healthy devices is learned from a panel of the cohort.

#include <span>
#include <vector>

#include "validator/model/cohort_trend.hpp"

namespace fleetvet::validator {

struct Track {
    const DeviceSeries* series = nullptr;  ///< Of a pooled track, that of any of its metrics.
    std::vector<double> levels;            ///< Oldest first.
    double typical = 0;                    ///< Their median.
    bool is_relative = false;              ///< To the node's other devices.
    std::size_t metrics = 1;  ///< More for a pooled track: the median over a benchmark's metrics.

    /// Whether it is made of other tracks.
    [[nodiscard]] bool is_derived() const { return is_relative || metrics > 1; }
};

/// How the tracks of one kind vary on healthy devices.
struct TrackFit {
    RobustFit noise;      ///< From run to run. Its count is 0 if that is not known.
    double tail_dof = 5;  ///< Of the Student's t that has the noise's tail on the slow side.
    double wander = 0;    ///< The further spread over long times.
    double rise =
        0;  ///< How far one result in 200 and the one before it lie above the typical level, beyond noise.
    RobustFit devices;     ///< Of the typical levels, without the noise. Its count is 0 if that is not known.
    double min_dip = 0;    ///< The least fall from one result to the next that is not noise.
    double fall_rate = 0;  ///< The share of results that fall so far; 0 if too few nodes tell.
    double deepest_dip = 0;     ///< Of the single slow runs that passed; 0 if the cohort shows none.
    std::size_t results = 0;    ///< Of the usual track.
    bool knows_cohort = false;  ///< Its movement was taken out.
};

class HistoryModel {
public:
    /// `panel` has each node's series. `trends` and `states` are by column, and outlive the model.
    HistoryModel(const FleetIndex& fleet, std::span<const MetricState> states,
                 std::span<const CohortTrend> trends, std::span<const std::vector<DeviceSeries>> panel);

    /// Of one node's series. Those of single metrics come first.
    [[nodiscard]] std::vector<Track> tracks_of(std::span<const DeviceSeries> node) const;

    /// The same of a node of the panel, which the fit has made already. Once for each.
    [[nodiscard]] std::vector<Track> take_tracks(std::size_t node) { return std::move(panel_tracks_[node]); }

    [[nodiscard]] const TrackFit& fit_of(const Track& track) const { return fits_[kind_of(track)]; }
    [[nodiscard]] const TrackFit& fit_of(std::uint32_t column) const {
        return fits_[4 * std::size_t{column}];
    }

    /// Of any metric of the column's benchmark: what makes one dip, makes all.
    [[nodiscard]] double deepest_dip(std::uint32_t column) const {
        return dips_[first_of_benchmark_[column]];
    }

    /// Whether both are of one device and benchmark, and go into its pooled track.
    [[nodiscard]] bool are_pooled(const DeviceSeries& a, const DeviceSeries& b) const {
        return pool_of(a) == pool_of(b);
    }

private:
    [[nodiscard]] std::optional<std::pair<std::uint32_t, std::uint32_t>> pool_of(
        const DeviceSeries& series) const;
    [[nodiscard]] std::size_t kind_of(const Track& track) const;

    const FleetIndex& fleet_;
    std::span<const MetricState> states_;
    std::span<const CohortTrend> trends_;
    std::vector<std::uint32_t> first_of_benchmark_;  ///< By column: the first of its cohort and benchmark.
    std::vector<TrackFit> fits_;
    std::vector<double> dips_;
    std::vector<std::vector<Track>> panel_tracks_;  ///< By node.
};

/// The results that lie over `min_depth` below the one before. A second counts only after a recovery.
[[nodiscard]] std::vector<std::size_t> falls_in(std::span<const double> levels, double min_depth);

/// How far the deepest of the earlier `levels` that the device came back from lies below its typical one, if
/// that is over `min_depth`; else 0.
[[nodiscard]] double deepest_dip(const Track& track, double min_depth);

}  // namespace fleetvet::validator
