#pragma once

// The count of one ballot: what the cohort agrees on, who has drifted, and what is being rolled out.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "validator/drift/ballots.hpp"
#include "validator/model/device_series.hpp"

namespace fleetvet::validator {

struct Tally {
    /// Nodes that have another value than most, and are not blamed for it.
    struct Minority {
        std::vector<const Vote*> votes;
        bool is_ahead = false;  ///< Theirs is the new value, as far as can be told.
    };

    std::vector<const Vote*> usual;  ///< The largest group that has one value.
    std::vector<const Vote*> drifted;
    std::vector<Minority> rollouts;
};

/// Counts ballots by the rule in docs/how-it-works/drift.md. It reads the pasts of a few nodes, and only
/// where some differ.
class VoteCounter {
public:
    /// `past` may be empty.
    VoteCounter(const FleetIndex& fleet, const PastSource& past) : fleet_(fleet), past_(past) {}

    /// Nothing if there is no consensus. The tally points into the ballot.
    [[nodiscard]] std::optional<Tally> count(const Ballot& ballot);

private:
    /// How a node came by its value.
    struct Arrival {
        Time first = unknown_time;  ///< Its first reading of it since it had another.
        std::optional<std::string> from;
        Time last_before = unknown_time;  ///< Its last reading of `from`.
        Time known_since = unknown_time;  ///< Its first reading of the setting.
    };

    [[nodiscard]] std::vector<Arrival> arrivals_of(const Ballot& ballot,
                                                   const std::vector<const Vote*>& votes);
    [[nodiscard]] bool predates(const Vote& vote, const std::vector<Arrival>& usual, Time oldest) const;
    void place_strays(const Ballot& ballot, std::vector<const Vote*> strays, Tally& tally);

    const FleetIndex& fleet_;
    const PastSource& past_;
    std::map<std::uint32_t, std::vector<Snapshot>> pasts_;
};

}  // namespace fleetvet::validator
