#pragma once

// What limits a hold, whether a night makes it or a node that has watched itself.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace fleetvet::fleet {

struct QuarantineLimits {
    std::size_t max_holds = 10;  ///< New holds in 24 hours.
    double max_share = 0.05;     ///< Of the fleet that may be held at once. One node always may.
    std::size_t flap_limit = 3;  ///< The hold of this number within 30 days is not lifted by a retest.

    /// The limit that `wanted` more holds would pass, if any. `today` counts those of the last 24 hours.
    [[nodiscard]] std::optional<std::string> refusal(std::size_t wanted, std::size_t today, std::size_t held,
                                                     std::size_t fleet_size) const;
};

/// What a failure that `watch` has seen calls for, from least to most.
enum class HoldAdvice {
    no,             ///< The latest reading does not show it, so the node may have been mended.
    announce,       ///< It may pass, or be shared. The other nodes should know.
    unless_shared,  ///< It has lasted. Hold the node, unless too many have announced the like.
    now,            ///< It is this node's own.
};

[[nodiscard]] std::string_view to_string(HoldAdvice advice);

}  // namespace fleetvet::fleet
