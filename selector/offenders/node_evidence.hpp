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

    double of_others = 0;  ///< The part of `hazard` that is other nodes' doing, and not the baseline's.
};

struct NodeEvidence {
    double log_odds = 0;  ///< The log of the Bayes factor for an offender.

    /// If it is one: the hazard that it adds to a job, and the trials to which it does.
    double hazard = 0;
    std::size_t first = 0;
    std::size_t count = 0;

    /// How well it explains those trials as an offender, with no allowance for users' troubles. `log_odds`
    /// stops growing once every user has been heard, and then no longer tells two nodes apart.
    double log_likelihood = 0;
};

/// `trials` are in order. The node may have offended throughout or for a while. One user alone can never
/// make the evidence strong, since the trouble may be that user's own.
[[nodiscard]] NodeEvidence weigh_node(std::span<const NodeTrial> trials);

/// The hazard that best explains an offender's failures in the trials of `evidence`, where that evidence has
/// only a few strengths to choose from. What a rougher figure left over would count against its neighbours.
[[nodiscard]] double explained_hazard(std::span<const NodeTrial> trials, const NodeEvidence& evidence);

/// The chance that an offender still is one, from its later trials and its last repair, which may be unknown.
[[nodiscard]] double chance_still_offending(std::span<const NodeTrial> trials, const NodeEvidence& evidence,
                                            Time repaired);

}  // namespace fleetvet::selector
