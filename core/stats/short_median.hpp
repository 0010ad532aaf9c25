#pragma once

#include <span>

namespace fleetvet::inline core {

inline constexpr std::size_t max_short_median = 32;

/// The median of 1 to `max_short_median` values, by a sorting network, which has no branch to mispredict. A
/// judgement takes millions of these.
[[nodiscard]] double short_median(std::span<const double> values);

}  // namespace fleetvet::inline core
