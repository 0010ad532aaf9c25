#pragma once

// How many nodes it takes to agree, and how few may differ.

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace fleetvet::validator {

/// As for the speed of a fleet: with fewer, two against one is as good as chance.
inline constexpr std::size_t min_voters = 4;

/// The most nodes that can have one value by accident: a tenth, but in a large cohort only the square root,
/// since a slip is repeated on a few nodes and not on a share of them. More were set so on purpose.
[[nodiscard]] inline std::size_t max_strays(std::size_t voters) {
    return std::max<std::size_t>(1, std::min(voters / 10, static_cast<std::size_t>(std::sqrt(voters))));
}

/// Whether the cohort agrees although so many nodes go their own ways. If over a quarter do, the setting is
/// each node's own.
[[nodiscard]] inline bool leaves_agreement(std::size_t strays, std::size_t voters) {
    return strays <= std::max<std::size_t>(1, voters / 4);
}

}  // namespace fleetvet::validator
