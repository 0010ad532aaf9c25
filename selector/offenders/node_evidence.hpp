#pragma once

// What one node's jobs say: does it end a share of them, beyond what would have failed anyway?

#include <cstdint>
#include <optional>
#include <span>

#include "core/base/time.hpp"

namespace fleetvet::selector {

struct NodeTrial {
    Time end;
    double hazard = 0;  ///< Of its failing if this node is sound. Above 0.
    bool failed = false;

    /// None if the outcome cannot be its user's doing, or if there is no other user to hear.
    std::optional<std::uint32_t> user;
};

struct NodeEvidence {
    double log_odds = 0;  ///< The log of the Bayes factor for an offender.

    /// If it is one: the hazard that it adds to a job, and the trials to which it does.
    double hazard = 0;
    std::size_t first = 0;
    std::size_t count = 0;
};

/// `trials` are in order. The node may have offended throughout or for a while. One user alone can never
/// make the evidence strong, since the trouble may be that user's own.
[[nodiscard]] NodeEvidence weigh_node(std::span<const NodeTrial> trials);

/// The chance that an offender still is one, from its later trials and its last repair, which may be unknown.
[[nodiscard]] double chance_still_offending(std::span<const NodeTrial> trials, const NodeEvidence& evidence,
                                            Time repaired);

}  // namespace fleetvet::selector
