#pragma once

// The series behind a finding of telemetry, as the HTML report draws them.

#include <span>
#include <string>
#include <vector>

#include "core/results/telemetry.hpp"

namespace fleetvet::report {

/// One signal of a flagged device and of its siblings.
struct SignalPlot {
    enum class Kind { gauge, counter, state };
    struct Line {
        std::string device;
        std::vector<Point> points;  ///< Oldest first, and never empty.
    };

    std::string means;  ///< As data/telemetry.yaml says it.
    Kind kind = Kind::gauge;
    std::vector<Line> lines;  ///< The flagged device first.
    Time end = unknown_time;  ///< The node's latest sample.
};

/// An array of `Plot` of page/types.d.ts, with as many points and siblings as `max_bytes` has room for. It
/// may be longer, if even the coarsest is.
[[nodiscard]] std::string plots_json(std::span<const SignalPlot> plots, std::size_t max_bytes);

}  // namespace fleetvet::report
