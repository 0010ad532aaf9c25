#pragma once

// Medians that are one of the values. Where half of them may be faulty, the side chooses the sound half.

#include <algorithm>
#include <vector>

namespace fleetvet::inline core {

/// Of two in the middle, the higher. `values` must not be empty.
[[nodiscard]] inline double upper_median(std::vector<double> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

/// Of two in the middle, the lower. It reorders `values`, and is 0 of none.
[[nodiscard]] inline double lower_median(std::vector<double>& values) {
    if (values.empty()) return 0;
    const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

}  // namespace fleetvet::inline core
