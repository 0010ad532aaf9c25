#pragma once

#include <compare>
#include <string>

#include "core/results/snapshot.hpp"
#include "core/verdicts/validator_options.hpp"

namespace fleetvet::validator {

/// The results that can be held against each other.
struct MetricName {
    std::string cohort;
    std::string benchmark;
    std::string metric;
    std::string unit;
    Better better = Better::unknown;

    auto operator<=>(const MetricName&) const = default;
};

/// The series' own, or else the one that the site gives it.
[[nodiscard]] Better direction_of(const Series& series, const JudgementSettings& settings);

}  // namespace fleetvet::validator
