#pragma once

#include <functional>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/digests/digest_tally.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

using DigestsByNode = std::vector<std::vector<DigestResult>>;
using TallyOf = std::function<const DigestTally&(const DigestResult&)>;

/// Notes on the votes that check nothing: those with no clear majority, and those that devices held alone.
[[nodiscard]] std::vector<FleetFinding> undecided_votes(const FleetIndex& fleet, const DigestsByNode& latest,
                                                        const TallyOf& tally_of);

}  // namespace fleetvet::validator
