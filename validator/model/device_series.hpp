#pragma once

#include <functional>
#include <span>
#include <vector>

#include "validator/model/metric_state.hpp"

namespace fleetvet::validator {

/// Gives a node's earlier snapshots, oldest first. They may be a thinned selection and may include the
/// latest, and they share their series with the index's. It is called from several threads, a node at a time,
/// so the whole past is never in memory.
using PastSource = std::function<std::vector<Snapshot>(const std::string& node, Steps steps)>;

/// One present part's results on one metric, oldest first and ending with the latest.
struct DeviceSeries {
    struct Point {
        double day =
            0;  ///< Since 1970, and rising. Results with no time are put a day apart before the rest.
        double level = 0;
        const Snapshot* snapshot = nullptr;
        std::uint32_t index = 0;
    };

    std::uint32_t column = 0;
    Sample latest;
    std::vector<Point> points;

    [[nodiscard]] const Point& previous() const { return points[points.size() - 2]; }
};

/// How many nodes `items` are of. They are in order of node, and `series_of` gives a pointer to each one's
/// series.
template <typename SeriesOf = std::identity>
[[nodiscard]] std::size_t count_nodes(const auto& items, SeriesOf series_of = {}) {
    const auto node = [&](std::size_t i) { return std::invoke(series_of, items[i])->latest.node; };
    std::size_t nodes = 0;
    for (std::size_t i = 0; i < items.size(); ++i) {
        if (i == 0 || node(i) != node(i - 1)) ++nodes;
    }
    return nodes;
}

/// The node's trails that have at least two points. They point into `past`, which is oldest first.
/// Results of a part that has been replaced, or in another unit or cohort, are left out.
[[nodiscard]] std::vector<DeviceSeries> series_of_devices(const FleetIndex& fleet, std::uint32_t node,
                                                          std::span<const Snapshot> past,
                                                          std::span<const MetricState> states);

}  // namespace fleetvet::validator
