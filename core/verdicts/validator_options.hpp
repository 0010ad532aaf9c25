#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::inline core {

/// Gives a direction to the stored metrics that lack one.
struct Direction {
    std::string pattern;  ///< Matched against "benchmark/metric", with `*` for any characters.
    Better better = Better::unknown;
};

/// All that a site can set about learning and judging. Everything else is learned.
struct JudgementSettings {
    double alpha = 0.95;  ///< A finding is a defect once it is worse by more than 1 - alpha.
    double min_deviation =
        0.01;             ///< The least finding, however tight the metric; half of it for a repeated fall.
    bool strict = false;  ///< A confirmed suspect counts as defective.
    std::vector<Direction> directions;
    bool needs_kernel_log = true;  ///< A node with GPUs that cannot read it is inconclusive.
    std::optional<Duration> max_age = std::chrono::days{30};  ///< An older result is stale.
};

}  // namespace fleetvet::inline core
