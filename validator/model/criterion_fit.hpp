#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/verdicts/criteria.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// The scale that suits the column's present results.
[[nodiscard]] Scale choose_scale(const Criterion& blank, std::span<const Sample> samples);

/// Whether a time or a rate was rounded so coarsely that these two neighbouring readings may hide no
/// difference at all, as 5 and 6 ms may.
[[nodiscard]] bool differ_by_rounding(const Criterion& names, double a, double b);

/// What a counter's sample stands for: its highest reading.
[[nodiscard]] double count_of(std::span<const double> steps);

/// The criterion's offset for each sample's place.
[[nodiscard]] std::vector<double> offsets_of(const Criterion& criterion, const FleetIndex& fleet,
                                             std::span<const Sample> samples);

/// The same of one place.
[[nodiscard]] double offset_at(const Criterion& criterion, const FleetIndex& fleet, std::uint32_t place);

/// For each of a node's `levels`, the lower median of the others, into `references`. Needs two levels. One
/// that is over `max_lead` ahead of the fleet's `center` sets no standard, and counts as that center.
void sibling_references(std::span<const double> levels, std::span<double> references, double center = 0,
                        double max_lead = HUGE_VAL);

/// The devices of a node share its power, cooling and software, so they count as two at most.
[[nodiscard]] double independence(std::size_t nodes, std::size_t devices);

/// Learns from `samples`, which are of `column`: all of them, or one node's. Not empty.
[[nodiscard]] Criterion fit_criterion(const FleetIndex& fleet, const FleetIndex::MetricGroup& column,
                                      std::span<const Sample> samples);

}  // namespace fleetvet::validator
