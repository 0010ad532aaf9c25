#pragma once

// A hazard that is a sum of known terms, each with a positive weight.

#include <span>
#include <vector>

namespace fleetvet::selector {

/// The weights' posterior means under gamma priors, by expectation-maximisation. `at_events` holds each
/// event's terms in turn, and `exposures` each term's integral over all time at risk. A term's prior is at
/// `prior_weights`, and is worth `prior_events` events, so that no weight is ever 0.
[[nodiscard]] std::vector<double> fit_additive_hazard(std::span<const double> at_events,
                                                      std::span<const double> exposures,
                                                      std::span<const double> prior_weights,
                                                      double prior_events);

}  // namespace fleetvet::selector
